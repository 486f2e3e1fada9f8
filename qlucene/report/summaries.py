"""The tables of an evaluation, a comparison and a tuning: flat records for programs, wide ones for people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from qlucene.console import counted
from qlucene.evaluation.scores import JUDGED_FEEDBACK, Scores
from qlucene.evaluation.significance import TESTS
from qlucene.report.tables import RECORD_FORMATS, Cell, Table

if TYPE_CHECKING:  # `eval` comes here too, and must not import Numba
    from qlucene.experiments.comparison import Comparison, Result
    from qlucene.experiments.tuning import Tuning

_LENGTHS = {"query-length": "terms in the query", "document-length": "mean terms in the relevant documents"}
_SHOWN_POINTS = 25


def _numbered(scores: Scores) -> dict[str, int]:
    """A footnote's number for each distinct note."""
    notes = dict.fromkeys(note for notes in scores.notes.values() for note in notes)
    return {note: number for number, note in enumerate(notes, 1)}


def _labels(scores: Scores) -> dict[str, str]:
    numbers = _numbered(scores)
    marks = {name: ",".join(str(numbers[note]) for note in notes) for name, notes in scores.notes.items()}
    return {name: f"{name} [{marks[name]}]" if name in marks else name for name in scores.systems}


def _footnotes(scores: Scores) -> list[str]:
    return [f"[{number}] {note}" for note, number in _numbered(scores).items()]


def _notes_once(tables: Sequence[Table], format: str) -> list[Table]:
    """Terminal text is read from top to bottom, while a table in the other formats may be copied alone."""
    seen: set[str] = set()
    told = []
    for table in tables:
        told.append(table._replace(notes=[note for note in table.notes if note not in seen]))
        seen.update(table.notes if format == "text" else ())
    return told


def with_conventions(table: Table, conventions: Sequence[str], format: str) -> Table:
    """The table with these sentences beneath it or, in records, in a column."""
    if conventions and format in RECORD_FORMATS:
        return table._replace(frame=table.frame.assign(conventions=" ".join(conventions)))
    return table._replace(notes=[*table.notes, *conventions])


def _titled(title: str, subject: str) -> str:
    return f"{title}, {subject}" if title else subject


def means_table(scores: Scores, title: str = "", label: str = "model") -> Table:
    """A row a system and a `Cell` a measure, with the best and the significant differences marked."""
    summary, several = scores.summary, len(scores.systems) > 1
    best = summary.groupby("measure")["value"].max()
    rows: dict[str, dict[str, Any]] = {name: {label: text} for name, text in _labels(scores).items()}
    for row in summary.to_dict("records"):
        mark = ("+" if row["difference"] > 0 else "-") if row.get("significant") else ""
        is_best = several and best[row["measure"]] - row["value"] < 1e-12
        rows[row["model"]][row["measure"]] = Cell(row["value"], bool(is_best), mark)
    testing = scores.testing
    legend = (
        f"+/-: significantly higher/lower than {scores.baseline} "
        f"({TESTS[testing.test]}, Holm-corrected, p below {testing.alpha:g})"
    )
    heading = _titled(title, counted(len(scores.topics), "judged topic"))
    return Table(pd.DataFrame(rows.values()), heading, [*([legend] if several else []), *_footnotes(scores)])


def tests_table(scores: Scores, label: str = "model") -> Table:
    """Each system against the baseline, on the first measure."""
    measure, labels = scores.first_measure, _labels(scores)
    rows = [
        {
            label: labels[row.model],
            "change": row.difference,
            "CI low": row.ci_low,
            "CI high": row.ci_high,
            "p (Holm)": row.p_holm,
            "W/T/L": f"{row.wins}/{row.ties}/{row.losses}",
        }
        for row in scores.tests(measure).itertuples()
    ]
    level = f"{100 * (1 - scores.testing.alpha):g}%"
    legend = f"CI: {level} confidence interval, uncorrected. W/T/L: topics won, tied and lost."
    return Table(pd.DataFrame(rows), f"{measure} against {scores.baseline}", [legend, *_footnotes(scores)])


def topics_table(scores: Scores, title: str = "", label: str = "model") -> Table:
    """A row for each topic and system."""
    frames = {text: scores.systems[name] for name, text in _labels(scores).items()}
    rows = pd.concat(frames, names=[label]).swaplevel().loc[scores.topics].reset_index()
    return Table(rows, _titled(title, "by topic"), _footnotes(scores))


def score_tables(
    scores: Scores,
    format: str,
    by_topic: bool = False,
    title: str = "",
    label: str = "model",
    conventions: Sequence[str] = (),
) -> Sequence[Table]:
    """Everything that `eval` prints. In records by topic, those over all topics have the `qid` "all"."""
    if format in RECORD_FORMATS:
        frames = [scores.by_topic(), scores.summary.assign(qid="all")] if by_topic else [scores.summary]
        return [
            with_conventions(Table(frame.rename(columns={"model": label})), conventions, format)
            for frame in frames
        ]
    tables = [topics_table(scores, title, label)] if by_topic else []
    tables.append(with_conventions(means_table(scores, title, label), conventions, format))
    tables += [tests_table(scores, label)] if len(scores.systems) > 1 else []
    return _notes_once(tables, format)


def lengths_table(result: "Result", by: str) -> Table:
    """The first measure on the topics of each length, with significance marked within each."""
    measure = result.scores.first_measure
    groups = {
        f"{span} (n={len(scores.topics)})": means_table(scores) for span, scores in result.groups(by).items()
    }
    first = next(iter(groups.values()))
    frame = first.frame[["model"]].assign(**{name: table.frame[measure] for name, table in groups.items()})
    return Table(frame, f"{result.name}, {measure} by {_LENGTHS[by]}", first.notes)


def _setting(point: dict[str, Any]) -> str:
    return ",".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in point.items()
    )


def _edge_note(tuning: "Tuning", points: Sequence[int]) -> list[str]:
    edges = ", ".join(dict.fromkeys(edge for point in points for edge in tuning.edges(point)))
    return [f"At the grid's edge for {tuning.model}: {edges}. A wider --grid may do better."] if edges else []


def _tuned_note(tuning: "Tuning") -> str:
    return (
        f"{tuning.model}: tuned {', '.join(tuning.points[0])}; fixed {_setting(tuning.fixed) or 'nothing'}."
    )


def choices_table(result: "Result") -> Table:
    """The parameters that tuning chose for each system, with the number of folds that chose each."""
    rows, notes, labels = [], [], _labels(result.scores)
    for name, tuning in result.tunings.items():
        chosen = Counter(choice.point for choice in tuning.choices)
        rows += [(labels[name], _setting(tuning.points[point]), n) for point, n in chosen.most_common()]
        notes += [_tuned_note(tuning), *_edge_note(tuning, list(chosen))]
    frame = pd.DataFrame(rows, columns=["model", "parameters", "folds"])
    return Table(frame, f"{result.name}, parameters chosen", [*_footnotes(result.scores), *notes])


def _records(result: "Result", by: Sequence[str]) -> Iterator[pd.DataFrame]:
    """A breakdown adds a column, which reads "all" in the rows that it does not divide."""
    columns = {each: "qid" if each == "topic" else each.replace("-", "_") for each in by}
    whole = dict.fromkeys(columns.values(), "all")
    yield result.scores.summary.assign(**whole)
    for each, column in columns.items():
        if each == "topic":
            yield result.scores.by_topic().assign(**{key: "all" for key in whole if key != column})
        else:
            yield from (
                part.summary.assign(**whole | {column: span}) for span, part in result.groups(each).items()
            )


def comparison_tables(comparison: "Comparison", format: str = "text") -> Sequence[Table]:
    """Everything that `compare` prints."""
    tables, by = [], comparison.experiment.by
    for result in comparison.results:
        if format in RECORD_FORMATS:
            for frame in _records(result, by):
                table = Table(frame.assign(collection=result.name)[["collection", *frame]])
                tables.append(with_conventions(table, result.conventions, format))
        else:
            own = [
                *score_tables(
                    result.scores, format, "topic" in by, result.name, conventions=result.conventions
                )
            ]
            own += [lengths_table(result, each) for each in by if each in _LENGTHS]
            own += [choices_table(result)] if result.tunings else []
            tables += _notes_once(own, format)
    return tables


def tuning_tables(tuning: "Tuning", format: str = "text") -> Sequence[Table]:
    """Everything that `tune` prints. Each record's `kind` is grid, fold, in-sample or held-out."""
    measure, means, best = tuning.measure, tuning.scores.mean(), tuning.best_point
    flags = [JUDGED_FEEDBACK] if any(each.judged for each in tuning.best.retrievals()) else []
    held_out = [float(tuning.scores.loc[choice.topics, choice.point].mean()) for choice in tuning.choices]
    if format in RECORD_FORMATS:

        def record(kind: str, point: int | None, value: float, **more: object) -> dict[str, Any]:
            model = tuning.model if point is None else tuning.model_at(point)
            setting = {} if point is None else tuning.points[point] | {"at_edge": bool(tuning.edges(point))}
            head = {"kind": kind, "model": str(model), "measure": measure, "value": value}
            return (
                head | {"topics": len(tuning.scores)} | setting | more | ({"note": flags[0]} if flags else {})
            )

        records = [record("held-out", None, tuning.held_out), record("in-sample", best, tuning.in_sample)]
        for choice, value in zip(tuning.choices, held_out, strict=True):
            more = {"topics": len(choice.topics), "fold": choice.fold, "training": choice.training}
            records.append(record("fold", choice.point, value, **more))
        records += [record("grid", point, value) for point, value in enumerate(means)]
        return [Table(pd.DataFrame(records, dtype=object))]
    shown = sorted(means.nlargest(_SHOWN_POINTS).index)
    grid = [(_setting(tuning.points[point]), Cell(means[point], point == best)) for point in shown]
    which = (f"the best {len(shown)} of " if len(shown) < len(means) else "") + counted(
        len(means), "grid point"
    )
    folds = [
        (choice.fold, _setting(tuning.points[choice.point]), len(choice.topics), choice.training, value)
        for choice, value in zip(tuning.choices, held_out, strict=True)
    ]
    outcome = [
        ("held-out", tuning.method, tuning.held_out),
        ("in-sample best", str(tuning.best), tuning.in_sample),
    ]
    advice = "Report the held-out score: the in-sample best was chosen on the topics that it is scored on."
    edges = _edge_note(tuning, [best, *(choice.point for choice in tuning.choices)])
    title = f"{tuning.model}, {counted(len(tuning.scores), 'judged topic')}"
    return [
        Table(pd.DataFrame(grid, columns=["parameters", measure]), f"In-sample, {which}", flags),
        Table(
            pd.DataFrame(folds, columns=["fold", "chosen", "topics", "training", "held-out"]),
            f"{measure} by fold",
            flags,
        ),
        Table(
            pd.DataFrame(outcome, columns=["score", "from", measure]),
            title,
            [_tuned_note(tuning), advice, *edges, *flags],
        ),
    ]
