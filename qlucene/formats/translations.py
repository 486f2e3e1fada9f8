"""Translation tables: two terms and a number on each line."""

import math

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.formats.columns import TextTable
from qlucene.formats.fields import as_number
from qlucene.formats.files import open_input
from qlucene.settings import Reading
from qlucene.storage import StrPath


def read_translations(path: StrPath, reading: Reading) -> dict[str, dict[str, float]]:
    """From rows of v, w and t(v, w), under an optional header `v w t`: for each w, t by v."""
    table: dict[str, dict[str, float]] = {}
    with open_input(path, reading, "list") as file:
        for number, (line, cells) in enumerate(TextTable(file).all_rows()):
            if number == 0 and [cell.lower() for cell in cells] == ["v", "w", "t"]:
                continue
            if len(cells) != 3 or math.isnan(t := as_number(cells[2])):
                expected = "a document's term, a query's term and a number (a header must read: v w t)"
                raise file.error(line, f"expected {expected}, but found {' '.join(cells)!r:.60}")
            if not 0 <= t <= limits.TRANSLATION:
                raise file.error(
                    line, f"t is {cells[2]!r:.40}; give a number from 0 to {limits.TRANSLATION:,}"
                )
            source, term = cells[:2]
            if source in table.setdefault(term, {}):
                raise file.error(line, f"the pair {source!r:.40}, {term!r:.40} is given twice")
            table[term][source] = t
    if not table:
        raise QluceneError(f"{path} holds no translations")
    return table
