"""The HTML report of a comparison, and its figures as files."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from qlucene.console import hushed, progress
from qlucene.diagnostics.departures import Departures
from qlucene.experiments import curves
from qlucene.experiments.comparison import Comparison, Result
from qlucene.experiments.naming import file_name
from qlucene.report import figures
from qlucene.report.crosschecks import departure_tables
from qlucene.report.pages import write_page
from qlucene.report.rankings import topic_view
from qlucene.report.summaries import choices_table, lengths_table, means_table, score_tables
from qlucene.report.tables import Table
from qlucene.storage import StrPath

FIGURES = "figures"
_LENGTHS = {"query-length": "query length (terms)", "document-length": "length of relevant documents (terms)"}


@dataclass
class _Gallery:
    """One collection's figures: saved in a folder, and returned as the page shows them."""

    folder: Path
    names: list[str]

    def add(self, name: str, figure: figures.Figure, caption: str) -> dict[str, str]:
        self.names.append(stem := file_name(name, self.names))
        svg = figures.inline_svg(figure)
        for suffix in ("pdf", "png"):
            figures.save_figure(figure, self.folder / f"{stem}.{suffix}")
        return {"svg": svg, "caption": caption, "file": f"{FIGURES}/{self.folder.name}/{stem}"}


def _differences(result: Result, measure: str, gallery: _Gallery) -> list[dict[str, str]]:
    scores, values = result.scores, result.scores.of(measure)
    differences = values.drop(columns=scores.baseline).sub(values[scores.baseline], axis=0)
    reach = differences.abs().to_numpy().max(initial=0.01)
    return [
        gallery.add(
            f"differences-{row.model}",
            figures.differences_figure(differences[row.model], measure, reach),
            f"{row.wins:,} won, {row.ties:,} tied, {row.losses:,} lost",
        )
        for row in scores.tests(measure).itertuples()
    ]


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


def _ladder(ladder: Departures | str, measure: str, gallery: _Gallery) -> dict[str, Any] | str:
    if isinstance(ladder, str):
        return ladder
    assert ladder.effects is not None
    rungs = ladder.effects.iloc[:-1]
    values = pd.Series(
        [rungs["before"].iloc[0], *rungs["value"]], ["Lucene", *rungs["departure"]], name=measure
    )
    drawn = figures.ladder_figure(values, f"From {ladder.lucene} to {ladder.exact}")
    figure = gallery.add(f"departures-{ladder.lucene}", drawn, f"{measure} after each step")
    steps, *more = departure_tables(ladder)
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
        "sensitivity": [
            gallery.add(
                f"sensitivity-{key}", figures.sensitivity_figure({"": frame}, order), f"{measure} by {key}"
            )
            for key, frame in sweeps.items()
        ],
        "ladders": [
            _ladder(each, measure, gallery)
            for each in curves.ladders(sample, models, measure, scores.testing)
        ],
        "lengths": [_by_length(result, measure, by, gallery) for by in _LENGTHS],
        "view": topic_view(result, measure, share),
    }


def _across(comparison: Comparison) -> Table:
    """Each collection's first measure."""
    columns, notes = {}, dict[str, None]()
    for result in comparison.results:
        table = means_table(result.scores)
        columns[f"{result.name}, {table.frame.columns[1]}"] = table.frame.iloc[:, 1].set_axis(
            result.scores.systems
        )
        notes |= dict.fromkeys(table.notes[: len(table.frame) > 1])
        notes |= {
            f"{name} on {result.name}: {'; '.join(own)}": None for name, own in result.scores.notes.items()
        }
        notes |= dict.fromkeys(f"{result.name}: {note}" for note in result.conventions)
    return Table(pd.DataFrame(columns).reset_index(names="model"), "The first measure of each", list(notes))


def write_report(comparison: Comparison, path: StrPath) -> None:
    """Write the page, which needs no other file, and in a folder beside it its figures as PDF and PNG."""
    results, parts, homes = comparison.results, [], list[str]()
    with hushed(), progress("Making the report", len(results)) as advance:
        for result in results:
            homes.append(file_name(result.name, homes))
            parts.append(_collection(result, Path(path).parent / FIGURES / homes[-1], 1 / len(results)))
            advance(1)
    across = _across(comparison) if len(results) > 1 else None
    write_page(path, "report.html", parts=parts, across=across, version=version("qlucene"))
