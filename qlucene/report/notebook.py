"""The tables of any result, for `print` and for a notebook."""

from collections.abc import Callable, Sequence
from typing import Any

from qlucene.diagnostics.crosschecking import Crosscheck
from qlucene.diagnostics.explanation import Explanation
from qlucene.diagnostics.validation.verdicts import Validation
from qlucene.evaluation.scores import Scores
from qlucene.experiments.comparison import Comparison
from qlucene.experiments.tuning import Tuning
from qlucene.experiments.tunings import Tunings
from qlucene.report.crosschecks import crosscheck_tables, validation_tables
from qlucene.report.explanations import explanation_tables
from qlucene.report.summaries import comparison_tables, score_tables
from qlucene.report.tables import Table, as_html, render
from qlucene.report.tunings import tuning_tables, tunings_tables

_TABLES: dict[type, Callable[[Any, str], Sequence[Table]]] = {
    Comparison: comparison_tables,
    Crosscheck: crosscheck_tables,
    Explanation: explanation_tables,
    Scores: score_tables,
    Tuning: tuning_tables,
    Tunings: tunings_tables,
    Validation: validation_tables,
}


def table_of(result: object, format: str) -> str:
    return render(_TABLES[type(result)](result, format), format)


def html_of(result: object) -> str:
    return as_html(_TABLES[type(result)](result, "text"))
