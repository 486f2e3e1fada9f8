"""The HTML report of a comparison, and its figures as files."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from qlucene.console import hushed, progress
from qlucene.diagnostics.departures import Departures
from qlucene.experiments import curves
from qlucene.experiments.comparison import Comparison, Result
from qlucene.experiments.naming import file_name
from qlucene.report import figures
from qlucene.report.crosschecks import departure_tables
from qlucene.report.findings import finding
from qlucene.report.pages import write_page
from qlucene.report.rankings import topic_view
from qlucene.report.summaries import choices_table, collections_table, lengths_table, score_tables
from qlucene.report.tables import Table
from qlucene.storage import StrPath

FIGURES = "figures"
_LENGTHS = {"query-length": "query length (terms)", "document-length": "length of relevant documents (terms)"}
_REMARKS = {"peak": "", "edge": "at the grid's edge", "flat": "the same at every point"}


@dataclass
class _Gallery:
    """One collection's figures: saved in a folder, and returned as the page shows them."""

    folder: Path
    names: list[str]

    def add(self, name: str, figure: figures.Figure, caption: str) -> dict[str, Any]:
        self.names.append(stem := file_name(name, self.names))
        svg = figures.inline_svg(figure)
        for suffix in ("pdf", "png"):
            figures.save_figure(figure, self.folder / f"{stem}.{suffix}")
        return {"svg": svg, "caption": caption, "name": stem}


def _differences(result: Result, measure: str, gallery: _Gallery) -> list[dict[str, Any]]:
    scores, values = result.scores, result.scores.of(measure)
    differences = values.drop(columns=scores.baseline).sub(values[scores.baseline], axis=0)
    reach = differences.abs().to_numpy().max(initial=0.01)
    shown = []
    for row in scores.tests(measure).itertuples():
        own = differences[row.model]
        figure = figures.differences_figure(own, measure, reach)
        caption = f"{row.wins:,} won, {row.ties:,} tied, {row.losses:,} lost"
        added = gallery.add(f"differences-{row.model}", figure, caption)
        extremes = [("Gains most", own.idxmax(), row.wins), ("Loses most", own.idxmin(), row.losses)]
        links = [
            (words, qid, f"{own[qid]:+.4f}", urlencode({"collection": result.name, "topic": qid}))
            for words, qid, count in extremes
            if count
        ]
        plot = figure.axes[0].get_position()  # known once the figure is drawn
        place = {"system": values.columns.get_loc(row.model), "left": plot.x0, "right": plot.x1}
        shown.append(added | place | {"links": links})
    return shown


def _precision(result: Result, measure: str, gallery: _Gallery) -> dict[str, Any]:
    values = curves.precision_recall(result, measure)
    figure = gallery.add("precision-recall", figures.precision_recall_figure(values), "Precision by recall")
    frame = values.iloc[::2].rename("{:g}".format).T.reset_index(names="model")
    return {"figure": figure, "table": Table(frame, "Interpolated precision at each recall")}


def _by_length(result: Result, measure: str, by: str, gallery: _Gallery) -> dict[str, Any]:
    baseline, order = result.scores.baseline, list(result.scores.systems)
    groups = {
        f"{span}\nn = {len(scores.topics):,}": scores.summary.set_index(["measure", "model"])["value"][
            measure
        ]
        for span, scores in result.groups(by).items()
    }
    values, up = pd.DataFrame(groups).T, measure
    if len(order) > 1:  # the groups differ far more than the systems do
        values, up = values.sub(values[baseline], axis=0), f"Δ {measure} from the baseline"
    figure = figures.lengths_figure(values, _LENGTHS[by], up, order)
    shown = gallery.add(by, figure, f"By {by.replace('-', ' ')}")
    return {"figure": shown, "table": lengths_table(result, by)}


def _sensitivity(frame: pd.DataFrame, order: list[str], gallery: _Gallery) -> dict[str, Any]:
    key, measure, peaks = str(frame.index.name), str(frame.columns.name), curves.peaks(frame)
    drawn = figures.sensitivity_figure({"": frame}, order)
    columns = {"model": peaks["model"], f"best {measure}": peaks["best"]}
    columns |= {f"at {key}": peaks["at"].map("{:,g}".format), "": peaks["kind"].map(_REMARKS)}
    notes = [f"Tried {key} = {'; '.join(map('{:,g}'.format, frame.index))}."]
    if (peaks["kind"] == "edge").any():
        notes.append("A value beyond the grid's edge may do better.")
    return {
        "figure": gallery.add(f"sensitivity-{key}", drawn, f"{measure} by {key}"),
        "table": Table(pd.DataFrame(columns), "The best of each curve, in-sample", notes),
    }


def _breakdown(departures: Departures | str, measure: str, gallery: _Gallery) -> dict[str, Any] | str:
    if isinstance(departures, str):
        return departures
    assert departures.effects is not None
    effects = departures.effects.iloc[:-1]
    values = pd.Series(
        [effects["before"].iloc[0], *effects["value"]], ["Lucene", *effects["departure"]], name=measure
    )
    drawn = figures.departures_figure(values, f"From {departures.lucene} to {departures.exact}")
    figure = gallery.add(f"departures-{departures.lucene}", drawn, f"{measure} after each step")
    steps, *more = departure_tables(departures)
    return {"figure": figure, "table": steps, "more": more}


def _collection(result: Result, folder: Path, share: float) -> dict[str, Any]:
    """One collection's part of the page. Its figures are of the first measure."""
    scores, gallery = result.scores, _Gallery(folder, [])
    measure = scores.first_measure
    sample = curves.sampled(result.collection, scores.testing.seed)
    models = curves.plain_models(result.models.values())
    sweeps = {
        key: curves.sensitivity(result.collection, varied, key, measure)
        for key in curves.VALUES
        if (varied := curves.varying(models, key))
    }
    order = list(dict.fromkeys([*scores.systems, *(name for frame in sweeps.values() for name in frame)]))
    return {
        "name": result.name,
        "finding": finding(scores, result.name),
        "folder": f"{FIGURES}/{folder.name}",
        "measure": measure,
        "baseline": scores.baseline,
        "documents": result.collection.audit.documents,
        "hits": result.collection.request.hits,
        "topics": len(scores.topics),
        "sampled": len(sample.request.queries),
        "tables": [
            *score_tables(scores, "text", conventions=result.conventions),
            *([choices_table(result)] if result.tunings else []),
        ],
        "differences": _differences(result, measure, gallery),
        "precision": _precision(result, measure, gallery),
        "sensitivity": [_sensitivity(frame, order, gallery) for frame in sweeps.values()],
        "breakdowns": [
            _breakdown(each, measure, gallery)
            for each in curves.breakdowns(sample, models, measure, scores.testing)
        ],
        "lengths": [_by_length(result, measure, by, gallery) for by in _LENGTHS],
        "view": topic_view(result, measure, share),
    }


def write_report(comparison: Comparison, path: StrPath) -> None:
    """Write the page, which needs no other file, and in a folder beside it its figures as PDF and PNG."""
    results, parts, folders = comparison.results, [], list[str]()
    with hushed(), progress("Making the report", len(results)) as advance:
        for result in results:
            folders.append(file_name(result.name, folders))
            parts.append(_collection(result, Path(path).parent / FIGURES / folders[-1], 1 / len(results)))
            advance(1)
    across = collections_table(comparison) if len(results) > 1 else None
    write_page(path, "report.html", parts=parts, across=across, version=version("qlucene"))
