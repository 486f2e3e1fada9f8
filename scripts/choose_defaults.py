"""The settings that were chosen on the development collections, never on test judgments.

    python scripts/choose_defaults.py COLLECTIONS

It prints each candidate's AP, and its mean AP relative to lucene-qld.
"""

from itertools import product

import pandas as pd
import public

import qlucene
from qlucene.models import estimation
from qlucene.report.tables import Table, show

COLLECTIONS = ("scifact-train", "nfcorpus-dev", "acm-cr")


def main() -> None:
    folder = public.parser(__doc__).parse_args().collections
    datasets = [public.dataset(folder, name) for name in COLLECTIONS]
    opened = qlucene.compare(datasets, ["lucene-qld"], "AP").results

    def ap(model: str) -> pd.Series:
        found = {}
        for dataset, result in zip(datasets, opened, strict=True):
            run = result.collection.index.search(dataset.topics, model, remove_query=dataset.remove_query)
            found[dataset.name] = qlucene.Evaluator(dataset.qrels, "AP")(run)["AP"].mean()
        return pd.Series(found)

    baseline, noise = ap("lucene-qld"), {}
    feedback = {
        model: ap(model)
        for first, terms, weight in product(
            ("dirichlet", "twostage", "exact-bm25"), (10, 20, 50), (0.3, 0.5, 0.7)
        )
        if (model := f"{first}+rm3:terms={terms},weight={weight}")
    }
    for estimation.LAMBDA_DEPTH, estimation.LAMBDA_ROUNDS in product((10, 100, 1000), (1, 2, 3, 5)):
        noise[f"depth {estimation.LAMBDA_DEPTH}, rounds {estimation.LAMBDA_ROUNDS}"] = ap("twostage")
    for title, rows in (("RM3", feedback), ("lambda=auto", noise)):
        table = pd.DataFrame(rows).T
        table["relative"] = (table / baseline).mean(axis=1)
        show(
            [Table(table.sort_values("relative", ascending=False).reset_index(names="setting"), title)],
            "markdown",
        )


if __name__ == "__main__":
    main()
