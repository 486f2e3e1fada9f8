"""The HTML report of a comparison, and its figures as files."""

from collections.abc import Callable
from dataclasses import dataclass, field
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
from qlucene.report.crosschecks import departure_tables
from qlucene.report.drawing import Draw, Drawn, drawing, warn_of_missing_font
from qlucene.report.findings import finding
from qlucene.report.pages import write_page
from qlucene.report.rankings import topic_view
from qlucene.report.summaries import choices_table, collections_table, lengths_table, score_tables
from qlucene.report.tables import Table
from qlucene.storage import StrPath, whole_file

FIGURES = "figures"
MANY_TOPICS = 100
"""With fewer, there is too little else to do while a second process starts and draws."""
_LENGTHS = {"query-length": "query length (terms)", "document-length": "length of relevant documents (terms)"}
_REMARKS = {"peak": "", "edge": "at the grid's edge", "flat": "the same at every point"}


@dataclass
class _Gallery:
    """One collection's figures: saved in a folder, and returned as the page shows them."""

    folder: Path
    draw: Draw
    lacks_characters: bool = False
    _added: list[tuple[dict[str, Any], Callable[[], Drawn]]] = field(default_factory=list)

    def add(self, name: str, caption: str, kind: str, *arguments: Any) -> dict[str, Any]:
        """The entry has its picture only after `finish`."""
        entry = {"name": file_name(name, [each["name"] for each, _ in self._added]), "caption": caption}
        self._added.append((entry, self.draw(kind, *arguments)))
        return entry

    def finish(self) -> None:
        for entry, figure in self._added:
            entry["svg"], files, entry["left"], entry["right"] = figure()
            for suffix, (content, lacks_characters) in files.items():
                self.lacks_characters |= lacks_characters
                with whole_file(self.folder / f"{entry['name']}.{suffix}") as draft:
                    draft.write_bytes(content)


def _differences(result: Result, measure: str, gallery: _Gallery) -> list[dict[str, Any]]:
    scores, values = result.scores, result.scores.of(measure)
    differences = values.drop(columns=scores.baseline).sub(values[scores.baseline], axis=0)
    reach = differences.abs().to_numpy().max(initial=0.01)
    shown = []
    for row in scores.tests(measure).itertuples():
        own = differences[row.model]
        caption = f"{row.wins:,} won, {row.ties:,} tied, {row.losses:,} lost"
        added = gallery.add(f"differences-{row.model}", caption, "differences_figure", own, measure, reach)
        extremes = [("Gains most", own.idxmax(), row.wins), ("Loses most", own.idxmin(), row.losses)]
        links = [
            (words, qid, f"{own[qid]:+.4f}", urlencode({"collection": result.name, "topic": qid}))
            for words, qid, count in extremes
            if count
        ]
        added.update(system=values.columns.get_loc(row.model), links=links)
        shown.append(added)
    return shown


def _precision(result: Result, measure: str, gallery: _Gallery) -> dict[str, Any]:
    values = curves.precision_recall(result, measure)
    figure = gallery.add("precision-recall", "Precision by recall", "precision_recall_figure", values)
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
    shown = gallery.add(by, f"By {by.replace('-', ' ')}", "lengths_figure", values, _LENGTHS[by], up, order)
    return {"figure": shown, "table": lengths_table(result, by)}


def _sensitivity(frame: pd.DataFrame, order: list[str], gallery: _Gallery) -> dict[str, Any]:
    key, measure, peaks = str(frame.index.name), str(frame.columns.name), curves.peaks(frame)
    columns = {"model": peaks["model"], f"best {measure}": peaks["best"]}
    columns |= {f"at {key}": peaks["at"].map("{:,g}".format), "": peaks["kind"].map(_REMARKS)}
    notes = [f"Tried {key} = {'; '.join(map('{:,g}'.format, frame.index))}."]
    if (peaks["kind"] == "edge").any():
        notes.append("A value beyond the grid's edge may do better.")
    return {
        "figure": gallery.add(
            f"sensitivity-{key}", f"{measure} by {key}", "sensitivity_figure", {"": frame}, order
        ),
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
    name, title = f"departures-{departures.lucene}", f"From {departures.lucene} to {departures.exact}"
    figure = gallery.add(name, f"{measure} after each step", "departures_figure", values, title)
    steps, *more = departure_tables(departures)
    return {"figure": figure, "table": steps, "more": more}


def _collection(result: Result, gallery: _Gallery, share: float) -> dict[str, Any]:
    """One collection's part of the page. Its figures are of the first measure."""
    scores, measure = result.scores, result.scores.first_measure
    quick = {  # first, so that they are drawn during the slower work
        "differences": _differences(result, measure, gallery),
        "precision": _precision(result, measure, gallery),
        "lengths": [_by_length(result, measure, by, gallery) for by in _LENGTHS],
    }
    sample = curves.sampled(result.collection, scores.testing.seed)
    models = curves.plain_models(result.models.values())
    sweeps = {
        key: curves.sensitivity(result.collection, varied, key, measure)
        for key in curves.VALUES
        if (varied := curves.varying(models, key))
    }
    order = list(dict.fromkeys([*scores.systems, *(name for frame in sweeps.values() for name in frame)]))
    return quick | {
        "name": result.name,
        "finding": finding(scores, result.name),
        "folder": f"{FIGURES}/{gallery.folder.name}",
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
        "sensitivity": [_sensitivity(frame, order, gallery) for frame in sweeps.values()],
        "breakdowns": [
            _breakdown(each, measure, gallery) for each in curves.breakdowns(result, sample, models)
        ],
        "view": topic_view(result, measure, share),
    }


def write_report(comparison: Comparison, path: StrPath) -> None:
    """Write the page, which needs no other file, and in a folder beside it its figures as PDF and PNG."""
    results, parts, galleries = comparison.results, [], list[_Gallery]()
    topics = sum(len(result.scores.topics) for result in results)
    apart = topics >= MANY_TOPICS and results[0].collection.request.threads > 1
    with hushed(), drawing(apart) as draw, progress("Making the report", len(results)) as advance:
        for result in results:
            name = file_name(result.name, [gallery.folder.name for gallery in galleries])
            galleries.append(_Gallery(Path(path).parent / FIGURES / name, draw))
            parts.append(_collection(result, galleries[-1], 1 / len(results)))
            advance(1)
        for gallery in galleries:
            gallery.finish()
    if any(gallery.lacks_characters for gallery in galleries):
        warn_of_missing_font()
    across = collections_table(comparison) if len(results) > 1 else None
    write_page(path, "report.html", parts=parts, across=across, version=version("qlucene"))
