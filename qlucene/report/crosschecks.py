"""The tables of a cross-check and of a validation. In CSV and JSON, `kind` says which a record is from."""

from dataclasses import fields

import pandas as pd

from qlucene.console import counted
from qlucene.diagnostics.crosschecking import Crosscheck
from qlucene.diagnostics.departures import ALL, Departures
from qlucene.diagnostics.validation.verdicts import CounterExample, Validation
from qlucene.evaluation.scores import JUDGED_FEEDBACK
from qlucene.evaluation.significance import TESTS
from qlucene.report.tables import RECORD_FORMATS, Cell, Table

_STEP_HEADINGS = {
    "departure": "switched off",
    "score_change": "score change",
    "overlap_at_10": "overlap@10",
    "kendall_tau": "tau",
    "rbo": "RBO",
    "topics_changed": "topics changed",
}
_RERANK_HEADINGS = {
    "depth": "k",
    "missed": "of the exact top k",
    "missed_at_10": "of the exact top 10",
    "topics_missing_at_10": "topics with a top 10 miss",
}


def _records(model: str, frames: dict[str, pd.DataFrame | None]) -> list[Table]:
    return [
        Table(frame.assign(kind=kind, model=model)[["kind", "model", *frame]])
        for kind, frame in frames.items()
        if frame is not None and len(frame)
    ]


def _scalars(result: object, *left_out: str) -> dict[str, object]:
    return {each.name: getattr(result, each.name) for each in fields(result) if each.name not in left_out}  # type: ignore[arg-type]


def _agreement_tables(check: Crosscheck) -> list[Table]:
    found = check.agreement
    columns = {"topics": found.topics, "scores": found.scores, "wrong": found.wrong_scores}
    columns |= {"misplaced": found.misplaced, "missed": found.missed}
    largest = {"largest error": found.largest_difference, "relative": found.largest_relative_difference}
    title = f"{check.model} {'agrees' if check.ok else 'DOES NOT AGREE'} with the reference scorer"
    worst = Table(found.worst, "The worst pairs", ["error: in units of the tolerance."])
    return [Table(pd.DataFrame([columns | largest]), title), *([] if check.ok else [worst])]


def _effects_table(departures: Departures, effects: pd.DataFrame) -> Table:
    def marked(row: pd.Series) -> Cell:
        return Cell(row["value"], mark=("+" if row["difference"] > 0 else "-") if row["significant"] else "")

    rows = []
    for measure, own in effects.groupby("measure", sort=False):
        rows.append({"measure": measure, "switched off": "none", "value": Cell(own["before"].iloc[0])})
        rows += [
            {"measure": measure, "switched off": row["departure"], "value": marked(row)}
            | {"change": round(row["difference"], 4), "p (Holm)": row["p_holm"]}
            | {"W/T/L": f"{row['wins']}/{row['ties']}/{row['losses']}"}
            for _, row in own.iterrows()
        ]
    legend = (
        f"+/-: a significant change ({TESTS[departures.testing.test]}, Holm-corrected, p below "
        f"{departures.testing.alpha:g}). W/T/L: topics won, tied and lost."
    )
    flags = [JUDGED_FEEDBACK] if departures.judged else []
    topics = counted(int(effects[["wins", "ties", "losses"]].iloc[0].sum()), "judged topic")
    return Table(pd.DataFrame(rows), f"Effectiveness on {topics}", [legend, *flags])


def departure_tables(departures: Departures) -> list[Table]:
    """What each departure does to the ranking and to the measures, and what a rerank misses."""
    topics = counted(departures.steps["topics"].iloc[0], "topic")
    title = f"From {departures.lucene} down to {departures.exact}, {topics}"
    legend = (
        f'Each row is compared with the row above, and "{ALL}" with Lucene. Score change (its mean size) and '
        "Kendall's tau are over the hits of that ranking. A topic has changed if its top 10 has."
    )
    steps = Table(departures.steps[list(_STEP_HEADINGS)].rename(columns=_STEP_HEADINGS), title, [legend])
    rerank = Table(
        departures.rerank.rename(columns=_RERANK_HEADINGS), "The share that a rerank of Lucene's top k misses"
    )
    return [
        steps,
        *([] if departures.effects is None else [_effects_table(departures, departures.effects)]),
        rerank,
    ]


def crosscheck_tables(check: Crosscheck, format: str = "text") -> list[Table]:
    """Everything that `crosscheck` prints without a run."""
    departures = check.departures
    if format not in RECORD_FORMATS:
        return _agreement_tables(check) + (departure_tables(departures) if departures else [])
    summary = pd.DataFrame([{"ok": check.ok} | _scalars(check.agreement, "worst")])
    frames: dict[str, pd.DataFrame | None] = {"agreement": summary, "failure": check.agreement.worst}
    if departures:
        frames |= {"departure": departures.steps, "effect": departures.effects, "rerank": departures.rerank}
    return _records(check.model, frames)


def _example_table(example: CounterExample) -> Table:
    query = " ".join(
        term if weight == 1 else f"{term}^{weight:.4g}" for term, weight in example.query.items()
    )
    frame = example.documents.rename(columns={"score": "run's score", "expected": "model's score"})
    held = [
        f"{row.docno} holds {row.terms or 'no term of the query'}." for row in example.documents.itertuples()
    ]
    title = (
        f"The smallest counter-example ({example.problem}), in topic {example.qid}: {query or '(no terms)'}"
    )
    return Table(frame.drop(columns="terms"), title, held)


def validation_tables(validation: Validation, format: str = "text", run: str | None = None) -> list[Table]:
    """Everything that `crosscheck --run` prints of one run. `run` names it among several."""
    example = validation.counter_example
    if format in RECORD_FORMATS:
        record = {"ok": validation.ok} | _scalars(validation, "model", "parameters", "counter_example")
        rows = None if example is None else example.documents.assign(qid=example.qid, problem=example.problem)
        frames = {"verdict": pd.DataFrame([record | validation.parameters]), "counter-example": rows}
        tables = _records(validation.model, frames)
        return [Table(table.frame.assign(run=run)) for table in tables] if run else tables
    unit = validation.rounding
    rounding = "no scores" if unit is None else f"{unit:.0e}" if unit > 1e-12 else "none"
    summary = {"verdict": validation.verdict, "topics": validation.topics, "hits": validation.hits}
    frame = pd.DataFrame([summary | {"rounding": rounding}])
    finding, *advice = validation.reason.split("\n", 3)
    commands = advice[1:]
    notes = [finding] if commands else [finding, *advice]
    tables = [Table(frame, f"{run or 'The run'} against {validation.model}", notes)]
    if example:
        tables.append(_example_table(example))
    if commands:  # in rows, since a note is wrapped and could not be pasted
        tables.append(Table(pd.DataFrame({"in": ["Python", "a shell"], "run": commands}), advice[0]))
    return tables
