"""The page of `explain --html`. Every stop of its slider is a search, explained by the reference scorer."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from qlucene.console import hushed, log, progress
from qlucene.diagnostics.explanation import explain, side_of
from qlucene.experiments.naming import shareable
from qlucene.index.index import Index
from qlucene.index.preparing import SINGLE
from qlucene.models.base import LAMBDA_GRID
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.runner import Runner
from qlucene.pipeline.stage import Stage
from qlucene.query import Topic
from qlucene.report.pages import excerpt, query_text, word_forms, write_page
from qlucene.storage import StrPath

_FRACTIONS = (0.01, *LAMBDA_GRID, 0.99)
STOPS = {
    "mu": (*(digit * 10**power for power in range(5) for digit in (1, 2, 3, 5, 7)), 100_000),
    "lambda": _FRACTIONS,
    "delta": _FRACTIONS,
}
_USUAL = {"mu": "dirichlet", "lambda": "jm", "delta": "absolute"}
TOP, HITS, MOST_TERMS, LONGEST_TEXT = 10, 1000, 40, 3000
_COLUMNS = ["term", "tf", "observed", "p", "probability", "document_share", "contribution", "note"]


def _sliders(asked: Stage) -> Iterator[tuple[Stage, str]]:
    """The model with each of its smoothing parameters, then the usual model for each that it lacks."""
    own = [key for key in STOPS if key in asked.require_scoring().parameters()]
    yield from ((asked, key) for key in own)
    yield from ((parse_model(name), key) for key, name in _USUAL.items() if key not in own)


def _at(pipeline: Stage, key: str, value: float) -> Stage:
    """With the key of the last model set."""
    return pipeline.with_values({pipeline.addresses(key)[-1]: value})


def _stop(runner: Runner, model: Stage, docnos: Sequence[str]) -> dict[str, Any]:
    """The top documents and those asked for, each with its rank (None past `HITS`), score and rows."""
    found = runner.ranking(model).hits.docnos.tolist()
    ranks = {docno: rank for rank, docno in enumerate(found, 1)}
    shown = list(dict.fromkeys([*found[:TOP], *docnos]))
    side = side_of(runner.plan(model.require_scoring()), shown)
    rows = side.rows.assign(observed=side.rows["tf"] / side.rows["length"].clip(lower=1))
    # Of a long query, the terms that these documents hold come first, the rarest leading.
    terms = rows.dropna(subset="tf").groupby("term").agg(tf=("tf", "max"), p=("p", "first"))
    left_out = terms.assign(absent=terms["tf"] == 0).sort_values(["absent", "p"]).index[MOST_TERMS:]
    kept = rows[~rows["term"].isin(left_out)]
    cells = kept[_COLUMNS].to_numpy(object, na_value=None)
    documents = [
        {"id": docno, "rank": ranks.get(docno), "score": side.scores[docno], "rows": cells[own].tolist()}
        for docno, own in kept.groupby("docno", sort=False).indices.items()
    ]
    documents.sort(key=lambda document: document["rank"] or HITS + 1)
    return {"model": shareable(side.model), "documents": documents, "more": len(left_out), "hits": len(found)}


def write_explanation(
    path: StrPath,
    index: Index,
    query: Topic,
    docnos: str | Sequence[str],
    model: System = "dirichlet",
    *,
    qid: str = SINGLE,
    remove_query: bool = False,
    qrels: pd.DataFrame | None = None,
) -> None:
    """Write a page on which a slider moves mu, lambda or delta. The arguments are those of `explain`."""
    options: dict[str, Any] = {"remove_query": remove_query, "qrels": qrels}
    sliders = list(_sliders(parse_model(model)))
    runner = Runner(index, index.request({qid: query}, HITS, **options))
    made: list[dict[str, Any]] = []
    with hushed(), progress("Moving the sliders", len(sliders)) as advance:
        asked = explain(index, query, docnos, sliders[0][0], qid=qid, **options).docnos
        for each, key in sliders:
            start = runner.plan(each.require_scoring()).models[0].parameters()[key]
            values = sorted({*STOPS[key], start})
            stops = [_stop(runner, _at(each, key, value), asked) for value in values]
            made.append(
                {"model": shareable(str(each)), "key": key, "values": values, "start": values.index(start)}
            )
            made[-1]["stops"] = stops
            advance(1)
    seen = [document for slider in made for stop in slider["stops"] for document in stop["documents"]]
    ids = list(dict.fromkeys(document["id"] for document in seen))
    texts = [excerpt(index.text(docno), LONGEST_TEXT) for docno in ids]
    data = {
        "sliders": made,
        "asked": asked,
        "top": TOP,
        "deepest": HITS,
        "documents": list(zip(ids, index.lengths(ids).tolist(), texts, strict=True)),
        "forms": word_forms(index, texts, {row[0] for document in seen for row in document["rows"]}),
    }
    write_page(path, "sliders.html", data=data, query=excerpt(query_text(query), LONGEST_TEXT))
    log.info("open %s to move the sliders", path)
