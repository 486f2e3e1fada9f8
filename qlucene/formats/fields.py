"""What the keys of a record are called, and what their values may be."""

import math
import re
from collections.abc import Iterable
from typing import Any

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.formats.files import Place

Record = dict[str, Any]
Records = Iterable[tuple[int, Record]]
"""Records, each with the line on which it starts."""

# Names are in the form that `plain` gives, the most telling first.
DOCUMENT_IDS = ("docid", "docno", "documentid", "corpusid", "pid", "passageid", "did")
TOPIC_IDS = ("qid", "queryid", "topicid", "questionid", "num", "number")
TITLES = ("title", "headline")
BODIES = (
    *("summary", "abstract", "description", "text", "body", "content", "article"),
    *("document", "doc", "passage", "segment", "context", "paragraphs", "sentences"),
)
QUERIES = ("text", "query", "querytext", "title", "question", "contents", "content")

SAMPLE_ROWS = 20
"""How many records are looked at to tell what their columns hold."""

_UNSAFE = re.compile("[\x00-\x1f\ud800-\udfff\ufffd]").search


def plain(key: str) -> str:
    """A key without its case and punctuation: `Doc_ID` and `doc-id` are `docid`."""
    return re.sub(r"[\W_]", "", key.lower())


def find_keys(keys: Iterable[str], names: Iterable[str]) -> list[str]:
    """The keys that go by these names, in the order of the names. An exact spelling wins."""
    keys = list(keys)
    by_plain_name = {plain(key): key for key in reversed(keys)}
    found = (name if name in keys else by_plain_name.get(plain(name)) for name in names)
    return list(dict.fromkeys(key for key in found if key is not None))


def check_id_key(start: list[tuple[int, Record]], names: Iterable[str], place: Place, advice: str) -> None:
    """Refuse records whose plain `id` only counts them, while another of their keys could be the id."""
    keys = find_keys(start[0][1], names) if len(start) > 1 else []
    columns = [[str(record.get(key)).strip() for _, record in start] for key in keys]
    counts = ([str(number) for number in range(first, first + len(start))] for first in (0, 1))
    if keys and plain(keys[0]) == "id" and columns[0] in counts:
        for key, column in zip(keys[1:], columns[1:], strict=True):
            if column != columns[0] and len(set(column)) == len(column):
                raise place.error(
                    start[0][0], f"{keys[0]!r} counts the rows, so the id may be {key!r}; {advice}"
                )


def as_id(value: object, place: Place, line: int) -> str:
    """An id as a string. Whole numbers are ids too; what would not survive an index or a file is refused."""
    if type(value) is str:
        name = value.strip()
    elif type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        name = str(int(value))
    elif value is None:
        name = ""
    else:
        raise place.error(line, f"the id {value!r:.60} is neither text nor a whole number; put it in quotes")
    if not name:
        raise place.error(line, "the id is empty")
    if _UNSAFE(name):
        raise place.error(line, f"the id {name!r:.60} holds a control character or a broken one")
    if len(name) * 4 > limits.ID_BYTES and len(name.encode()) > limits.ID_BYTES:
        raise place.error(line, f"the id {name!r:.60}... is over the limit of {limits.ID_BYTES:,} bytes")
    return name


def as_text(value: object, place: Place, line: int) -> str:
    """A value as text: nothing for null, and a list of sentences or paragraphs as lines."""
    pieces = value if isinstance(value, list) else [value]
    if any(isinstance(piece, dict | list | bytes) for piece in pieces):
        raise place.error(line, f"expected text, but found {type(value).__name__} data; choose another field")
    return "\n".join(str(piece) for piece in pieces if piece is not None)


def as_number(cell: str) -> float:
    """NaN for what is no number."""
    try:
        return float(cell)
    except ValueError:
        return math.nan


class Repeats:
    """What happens to a repeated id: an error, or with `keep_first` one note for them all."""

    def __init__(self, what: str, keep_first: bool) -> None:
        self.what, self.keep_first = what, keep_first
        self.names: list[str] = []

    def add(self, name: str, place: Place, line: int) -> None:
        if not self.keep_first:
            raise place.error(line, f"{self.what} {name!r} is repeated; mend it, or give --keep-first")
        self.names.append(name)

    def report(self) -> None:
        if self.names:
            dropped = counted(len(self.names), f"repeated {self.what}")
            log.warning("left out %s (%s), keeping the first of each", dropped, examples(self.names))
