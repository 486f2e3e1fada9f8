"""Every model on the public collections: the tables of docs/results.md and the README's figure.

    python scripts/results.py COLLECTIONS [--figure docs/sensitivity.png]

No setting here was chosen on these judgments; see choose_defaults.py.
"""

from dataclasses import replace

import pandas as pd
import public

import qlucene
from qlucene import Analysis, IndexOptions
from qlucene.report.tables import Cell, Table, show

CHOSEN_FEEDBACK = ("dirichlet+rm3:terms=50,weight=0.3", "exact-bm25+rm3:terms=50,weight=0.7")
MODELS = (
    *(
        "lucene-bm25",
        "lucene-qld",
        "lucene-qljm",
        "exact-bm25",
        "tfidf",
        "tfidf:tf=raw",
        "mle",
        "jm",
        "jm:lambda=0.7",
    ),
    *("absolute", "dirichlet", "lucene-qld+rerank:dirichlet", "dirichlet:mu=auto", "twostage"),
    *("lucene-bm25+rm3", "lucene-qld+rm3", "dirichlet+rm3", *CHOSEN_FEEDBACK),
)
GRANULARITIES = {
    "character": {},
    "bigram": {},
    "word": {},
    "subword": {"tokenizer": "FacebookAI/xlm-roberta-base"},
}
PLOTTED = ("cacm", "vaswani", "scifact")


def quality(summary: pd.DataFrame, measure: str) -> Table:
    """Models by collections, with each model's mean ratio to lucene-qld over the English ones."""
    rows = summary[summary["measure"] == measure]
    values = rows.pivot(index="model", columns="collection", values="value").loc[
        list(MODELS), list(public.TEST)
    ]
    relative = (values / values.loc["lucene-qld"])[list(public.ENGLISH)].mean(axis=1)
    marks = rows.set_index(["model", "collection"])
    cells = {
        name: [
            Cell(
                value,
                value == column.max(),
                "+-"[int(marks["difference"][model, name] < 0)]
                * int(marks["significant"].fillna(False)[model, name]),
            )
            for model, value in column.items()
        ]
        for name, column in values.items()
    }
    return Table(
        pd.DataFrame({"model": values.index, **cells, "relative": relative.round(3).astype(str).to_numpy()}),
        measure,
    )


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--figure", help="where to save AP against mu")
    arguments = parser.parse_args()
    datasets = {name: public.dataset(arguments.collections, name) for name in public.TEST}
    summaries, curves = [], {}
    for name, dataset in datasets.items():  # one at a time, so that only its runs are in memory
        comparison = qlucene.compare(dataset, MODELS, ["AP", "nDCG@10"])
        summaries.append(comparison.summary)
        if arguments.figure and name in PLOTTED:
            collection = comparison.results[0].collection
            curves[name] = qlucene.sensitivity(collection, ["lucene-qld", "dirichlet"], "mu", "AP")
    if arguments.figure:
        qlucene.save_figure(qlucene.sensitivity_figure(curves), arguments.figure)
    show([quality(pd.concat(summaries), measure) for measure in ("AP", "nDCG@10")], "markdown")

    chinese = [
        replace(
            datasets["cmrc2018"], name=unit, options=IndexOptions(Analysis("zh", granularity=unit, **more))
        )
        for unit, more in GRANULARITIES.items()
    ]
    models = ["lucene-bm25", "lucene-qld", "jm", "dirichlet", "twostage"]
    summary = pd.concat(qlucene.compare(dataset, models, "AP").summary for dataset in chinese)
    table = summary.pivot(index="collection", columns="model", values="value").loc[
        list(GRANULARITIES), models
    ]
    show([Table(table.reset_index(names="granularity"), "CMRC 2018, AP")], "markdown")


if __name__ == "__main__":
    main()
