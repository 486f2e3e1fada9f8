"""Results that show as their tables, in a notebook and when printed."""

from importlib import import_module
from typing import Any

_TABLES = "qlucene.report.notebook"
"""It knows each result's tables. Since it imports the results, it is loaded only when one is shown."""


class Displayed:
    def table(self, format: str = "text") -> str:
        """What the command would print with this `--format`."""
        return import_module(_TABLES).table_of(self, format)

    def __str__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return import_module(_TABLES).html_of(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.table())
