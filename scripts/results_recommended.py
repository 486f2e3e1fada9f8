"""`recommended` part by part on the public collections, beside BM25: the first tables of docs/results.md.

    python scripts/results_recommended.py COLLECTIONS

Only tuned BM25 uses these judgments, by cross-validation; see choose_recommended.py for the other settings.
"""

from itertools import accumulate, pairwise

import pandas as pd
import public

import qlucene
from qlucene.evaluation.significance import holm, paired_test
from qlucene.pipeline.parser import RECOMMENDED
from qlucene.report.tables import Cell, Table, show

BASELINE, TUNED, SAME = "lucene-bm25", "exact-bm25, tuned", "BM25, same additions"
USUAL_BM25 = "exact-bm25:k1=1.2,b=0.75"
MEASURES = ["AP", "nDCG@10"]
ALPHA = 0.05

PARTS = RECOMMENDED.split("+")
STEPS = [PARTS[0], *(f"+{part.partition(':')[0]}" for part in PARTS[1:-1]), "recommended"]
MODELS = {
    BASELINE: BASELINE,
    "lucene-bm25+rm3": "lucene-bm25+rm3",
    SAME: "+".join([USUAL_BM25, *PARTS[1:]]),
    "spud": "spud",
    **dict(zip(STEPS, accumulate(PARTS, "{}+{}".format), strict=True)),
    "recommended+translation": "recommended+translation",
}
ROWS = [BASELINE, TUNED, *list(MODELS)[1:]]
PAIRS = [
    *pairwise([BASELINE, *STEPS, "recommended+translation"]),
    (TUNED, "recommended"),
    ("lucene-bm25+rm3", "recommended"),
    (SAME, "recommended"),
]


def scores(dataset: qlucene.Dataset) -> dict[str, pd.DataFrame]:
    """Each row's measures by topic."""
    (tuned,) = qlucene.compare(dataset, "exact-bm25", MEASURES, tuning=qlucene.TuningPlan()).results
    found = {TUNED: tuned.scores.systems["exact-bm25"]}
    for row, model in MODELS.items():  # one at a time, so that only its run is in memory
        (found[row],) = qlucene.compare(dataset, model, MEASURES).results[0].scores.systems.values()
    return found


def marks(systems: dict[str, pd.DataFrame], pairs: list[tuple[str, str]], measure: str) -> list[str]:
    """Whether each pair's second is significantly above or below its first, with Holm's correction."""
    tests = pd.DataFrame(paired_test(systems[new][measure], systems[old][measure]) for old, new in pairs)
    signs = tests["difference"].map(lambda difference: "+" if difference > 0 else "-")
    return signs.where(holm(tests["p"]) < ALPHA, "").tolist()


def tables(found: dict[str, dict[str, pd.DataFrame]], measure: str) -> list[Table]:
    means = pd.DataFrame(
        {name: {row: each[row][measure].mean() for row in ROWS} for name, each in found.items()}
    )
    ratios = pd.DataFrame([means.loc[new] / means.loc[old] for old, new in PAIRS])
    values, changes = (
        {"model": ROWS},
        {"model": [new for _, new in PAIRS], "against": [old for old, _ in PAIRS]},
    )
    for name, systems in found.items():
        against_baseline = ["", *marks(systems, [(BASELINE, row) for row in ROWS[1:]], measure)]
        values[name] = list(map(Cell, means[name], means[name] == means[name].max(), against_baseline))
        signs = marks(systems, PAIRS, measure)
        changes[name] = [
            f"{ratio - 1:+.1%}{' *' if sign else ''}" for ratio, sign in zip(ratios[name], signs, strict=True)
        ]
    english = list(public.ENGLISH)
    values["relative"] = (means / means.loc[BASELINE])[english].mean(axis=1).map("{:.3f}".format).tolist()
    changes["mean"] = (ratios[english].mean(axis=1) - 1).map("{:+.1%}".format).tolist()
    return [Table(pd.DataFrame(values), measure), Table(pd.DataFrame(changes), f"Change in {measure}")]


def main() -> None:
    folder = public.parser(__doc__).parse_args().collections
    found = {name: scores(public.dataset(folder, name)) for name in public.TEST}
    show([table for measure in MEASURES for table in tables(found, measure)], "markdown")


if __name__ == "__main__":
    main()
