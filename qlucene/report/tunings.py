"""The tables of a tuning, on one collection or several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from qlucene.console import counted
from qlucene.evaluation.scores import JUDGED_FEEDBACK
from qlucene.report.tables import MEAN, RECORD_FORMATS, Cell, Table, titled, with_conventions

if TYPE_CHECKING:
    from qlucene.experiments.tuning import Tuning
    from qlucene.experiments.tunings import Tunings

_SHOWN_POINTS = 25


def written_point(point: dict[str, Any]) -> str:
    return ",".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in point.items()
    )


def edge_note(tuning: "Tuning", points: Sequence[int], format: str) -> list[str]:
    edges = ", ".join(dict.fromkeys(edge for point in points for edge in tuning.edges(point)))
    advice = "" if format == "latex" else " A wider --grid may do better."
    return [f"At the grid's edge for {tuning.model}: {edges}.{advice}"] if edges else []


def tuned_note(tuning: "Tuning") -> str:
    fixed = written_point(tuning.fixed) or "nothing"
    return f"{tuning.model}: tuned {', '.join(tuning.points[0])}; fixed {fixed}."


def _flags(tuning: "Tuning") -> list[str]:
    return [JUDGED_FEEDBACK] if any(each.judged for each in tuning.best.retrievals()) else []


def tuning_tables(tuning: "Tuning", format: str = "text") -> Sequence[Table]:
    """Everything that `tune` prints. Each record's `kind` is grid, fold, in-sample or held-out."""
    measure, means, best = tuning.measure, tuning.scores.mean(), tuning.best_point
    flags, name = _flags(tuning), tuning.collection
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
        return [with_conventions(Table(pd.DataFrame(records, dtype=object)), tuning.conventions, format)]
    shown = sorted(means.nlargest(_SHOWN_POINTS).index)
    grid = [(written_point(tuning.points[point]), Cell(means[point], point == best)) for point in shown]
    which = (f"the best {len(shown)} of " if len(shown) < len(means) else "") + counted(
        len(means), "grid point"
    )
    folds = [
        (choice.fold, written_point(tuning.points[choice.point]), len(choice.topics), choice.training, value)
        for choice, value in zip(tuning.choices, held_out, strict=True)
    ]
    outcome = [
        ("held-out", tuning.method, tuning.held_out),
        ("in-sample best", str(tuning.best), tuning.in_sample),
    ]
    advice = "Report the held-out score: the in-sample best was chosen on the topics that it is scored on."
    edges = edge_note(tuning, [best, *(choice.point for choice in tuning.choices)], format)
    title = f"{tuning.model}, {counted(len(tuning.scores), 'judged topic')}"
    return [
        Table(
            pd.DataFrame(grid, columns=["parameters", measure]), titled(name, f"in-sample, {which}"), flags
        ),
        Table(
            pd.DataFrame(folds, columns=["fold", "chosen", "topics", "training", "held-out"]),
            titled(name, f"{measure} by fold"),
            flags,
        ),
        Table(
            pd.DataFrame(outcome, columns=["score", "from", measure]),
            titled(name, title),
            [
                tuned_note(tuning),
                *([] if format == "latex" else [advice]),
                *edges,
                *flags,
                *tuning.conventions,
            ],
        ),
    ]


def tunings_tables(tunings: "Tunings", format: str = "text") -> Sequence[Table]:
    """Each collection's tables, then all side by side. Records gain the kinds transfer and shared."""
    each, first = tunings.each, next(iter(tunings.each.values()))
    own = {name: tuning_tables(tuning, format) for name, tuning in each.items()}
    rows = pd.DataFrame(
        {"held-out": each[name].held_out, "transfer": value, "shared": tunings.in_sample[name]}
        for name, (_, value) in tunings.transfers.items()
    ).set_axis(list(each))
    rows.loc[MEAN] = rows.mean()
    points = {name: point for name, (point, _) in tunings.transfers.items()}
    if format in RECORD_FORMATS:
        models = {"held-out": str(first.model), "transfer": str(first.model), "shared": str(tunings.best)}
        records = [
            {
                "collection": name,
                "kind": kind,
                "model": models[kind],
                "measure": first.measure,
                "value": value,
            }
            | (points.get(name, {}) if kind == "transfer" else {})
            for (name, kind), value in rows.stack().items()
            if kind != "held-out" or name == MEAN
        ]
        frames = [
            table.frame.assign(collection=name)[["collection", *table.frame]]
            for name, (table,) in own.items()
        ]
        return list(map(Table, [*frames, pd.DataFrame(records, dtype=object)]))
    rows.insert(2, "chosen on the others", pd.Series(points).map(written_point))
    notes = [
        f"held-out: {first.method} within the collection.",
        "transfer: with the parameters that the other collections choose.",
        f"shared: {tunings.best}, which has the best mean; these scores are in-sample.",
        *_flags(first),
    ]
    title = f"{first.model}, {first.measure} on {', '.join(each)}"
    together = Table(rows.reset_index(names="collection"), title, notes)
    return [*(table for tables in own.values() for table in tables), together]
