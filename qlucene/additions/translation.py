"""A translation model: Berger and Lafferty, "Information retrieval as statistical translation" (1999).

The default table follows Karimzadehgan and Zhai, "Estimation of statistical translation models based on
mutual information for ad hoc information retrieval" (2010).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.models import Model
from qlucene.models.borrowing import Borrowing
from qlucene.models.parameters import FRACTION, Rule, parameter

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.engine.translation import Table
    from qlucene.index.index import Index


def _file_table(index: "Index", file: Path) -> "Table":
    from qlucene.formats.translations import read_translations

    rows = read_translations(file, index.reading)
    terms = sorted(set(rows).union(*rows.values()))
    unknown = [term for term, df in zip(terms, index.counts.statistics(terms).df, strict=True) if not df]
    advice = "a table holds index terms, as `Index.analyze` gives them"
    if len(unknown) == len(terms):
        raise QluceneError(f"no term of {file} is in the index ({examples(unknown)}); {advice}")
    if unknown:
        number = counted(len(unknown), "term")
        log.warning("%s has %s that no document has (%s); %s", file, number, examples(unknown), advice)
    return lambda wanted: [rows.get(term, {}) for term in wanted]


@dataclass(frozen=True, kw_only=True, repr=False)
class Translation(Borrowing):
    """A count becomes (1 - weight) tf(w) + weight (sum over v of t(v, w) tf(v))."""

    name: ClassVar[str] = "translation"
    position: ClassVar[int] = 30
    terms: int = parameter(5, Rule((1, 1000), whole=True), (3, 5, 10))
    weight: float = parameter(0.3, FRACTION, (0.1, 0.2, 0.3, 0.4, 0.5))
    table: str | None = parameter(None, Rule(path=True))

    def check(self, model: Model) -> None:
        super().check(model)
        if self.table and "terms" in self.fixed():
            raise QluceneError("translation: a table is used as it stands, so give terms or table, not both")

    def grid(self) -> dict[str, tuple[float, ...]]:
        return {key: values for key, values in super().grid().items() if key != "terms" or not self.table}

    def counts(self, inner: "Counts", index: "Index") -> "Counts":
        from qlucene.engine.translation import InformationTable, TranslatedCounts

        if self.table:
            return TranslatedCounts(inner, _file_table(index, index.working_folder / self.table), self.weight)
        forward = list(map(index.snapshots.forward, range(len(index.snapshots))))
        return TranslatedCounts(inner, InformationTable(index.counts, forward, self.terms), self.weight)
