"""The layouts of the early test collections: SMART (Cranfield, CISI, MED, CACM) and NPL (Vaswani)."""

import re
from collections.abc import Iterator
from itertools import chain

from qlucene.formats.fields import Record
from qlucene.formats.files import File

_MARKER = re.compile(r"\.(?:I(?:\s+(\S+))?|([A-Z]))\s*", re.IGNORECASE)


def smart_records(file: File) -> Iterator[tuple[int, Record]]:
    """`.I` records under the letters of their fields, with the title and the abstract together as `text`."""
    fields: dict[str, list[str]] = {}
    field, start, size = "", 0, 0
    for line, text in file.lines():
        marker = _MARKER.fullmatch(text)
        if marker and not marker[2]:
            if fields:
                yield start, _smart_record(fields)
            fields, field, start, size = {"id": [marker[1] or ""]}, "", line, 0
        elif marker and fields:
            letter = marker[2].upper()
            if not (field == "W" and letter in fields):  # Cranfield has stray markers inside abstracts
                field = letter
                fields.setdefault(field, [])
        elif field:
            fields[field].append(text)
            file.check_size(start, size := size + len(text) + 1)
        elif text.strip():
            raise file.error(line, f"expected a SMART marker such as .I or .W, but found {text!r:.40}")
    if fields:
        yield start, _smart_record(fields)


def _smart_record(fields: dict[str, list[str]]) -> Record:
    record = {name: "\n".join(lines).strip() for name, lines in fields.items()}
    return {**record, "text": "\n".join(filter(None, map(record.get, "TW")))}


def npl_records(file: File) -> Iterator[tuple[int, Record]]:
    """Records of an id on its own line, then text, then a line with a slash."""
    lines: list[str] = []
    start = size = 0
    for line, text in chain(file.lines(), [(0, "/")]):  # rlv-ass lacks its last slash
        if text.strip() == "/":
            if lines:
                yield start, {"id": lines[0], "text": "\n".join(lines[1:]).strip()}
            lines = []
        elif lines:
            lines.append(text)
            file.check_size(start, size := size + len(text) + 1)
        elif text.strip():
            if len(text.split()) > 1:
                raise file.error(line, f"expected the id of a record on its own, but found {text!r:.40}")
            lines, start, size = [text], line, 0
