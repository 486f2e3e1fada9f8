"""The measured effect of each of Lucene's departures on the public collections, as docs/crosscheck.md has it.

python scripts/departures.py COLLECTIONS [--collection NAME]... [--model SPEC]...
"""

import tempfile
from pathlib import Path

import pandas as pd
import public

import qlucene
from qlucene.report.tables import Cell, Table, show

MODELS = ("lucene-qld", "lucene-qljm", "lucene-bm25")


def rows_of(name: str, check) -> dict[str, dict]:
    """One collection's row in each of a model's three tables."""
    steps, effects = (
        frame.set_index("departure") for frame in (check.departures.steps, check.departures.effects)
    )
    rerank, head = check.departures.rerank.set_index("depth"), {"collection": name}
    changes = {
        departure: Cell(round(row.difference, 4), mark=("+" if row.difference > 0 else "-") * row.significant)
        for departure, row in effects.drop("no constant").iterrows()
    }
    ends = steps.loc["all"]
    return {
        "change in AP as each is switched off": head
        | {"Lucene": effects["before"]["all"], **changes, "exact": effects["value"]["all"]},
        "topics whose top 10 changes": head
        | {"topics": int(ends["topics"]), **steps["topics_changed"].drop("no constant")},
        "Lucene against the exact model": head
        | {"relative error": check.agreement.largest_relative_difference}
        | {"overlap@10": ends["overlap_at_10"], "tau": ends["kendall_tau"], "RBO": ends["rbo"]}
        | {f"missed@{depth}": rerank["missed"][depth] for depth in (100, 1000)}
        | {"top 10 missed@100": rerank["missed_at_10"][100]},
    }


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--collection", action="append", choices=(*public.TEST, *public.DEVELOPMENT))
    parser.add_argument("--model", action="append", help="a lucene-* model; all three by default")
    arguments = parser.parse_args()
    tables: dict[str, list[dict]] = {}
    for name in arguments.collection or (*public.TEST, "acm-cr"):
        dataset = public.dataset(arguments.collections, name)
        options = {"qrels": dataset.qrels, "measures": "AP", "remove_query": dataset.remove_query}
        with (
            tempfile.TemporaryDirectory() as folder,
            qlucene.build_index(dataset.documents, Path(folder, name), dataset.options) as index,
        ):
            for model in arguments.model or MODELS:
                check = qlucene.crosscheck(index, dataset.topics, model, **options)
                if not check.ok:
                    raise SystemExit(
                        f"{model} disagrees with the reference on {name}:\n{check.agreement.worst}"
                    )
                for title, row in rows_of(name, check).items():
                    tables.setdefault(f"{check.model}: {title}", []).append(row)
    show([Table(pd.DataFrame(rows), title) for title, rows in tables.items()], "markdown")


if __name__ == "__main__":
    main()
