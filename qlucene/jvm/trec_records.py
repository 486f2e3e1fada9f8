"""Refuses the TREC files that Anserini would misread.

Its readers look for tags at the start of a line. Without a word, they drop a document that has no such
`</DOC>` before the end of the file, and merge one that has none before the next document.
"""

import re
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from qlucene.errors import QluceneError
from qlucene.jvm.handles import STREAM, argument, call, concatenated, constant, method, static, whole_text
from qlucene.jvm.jobs import Job
from qlucene.jvm.runtime import java_path

WEB_COLLECTION = "TrecwebCollection"
COLLECTIONS = ("TrecCollection", "CleanTrecCollection", WEB_COLLECTION)
_TAG_LINE = r"(?i)^[\s\uFEFF]*</?DOC(NO|HDR)?[ >]"
_OWN_READER = "mend the file, or leave out --collection for qlucene's own reader"


@cache
def _tag_lines() -> Any:
    """A handle from a BufferedReader to one string: its lines that start with a record's tag."""
    pattern, predicate = "java.util.regex.Pattern", "java.util.function.Predicate"
    compiled = call(static(pattern, "compile", pattern, "String"), constant(_TAG_LINE))
    has_tag = call(method(pattern, "asPredicate", predicate), compiled)
    lines = call(method("java.io.BufferedReader", "lines", STREAM), argument())
    kept = call(method(STREAM, "filter", STREAM, predicate), lines, has_tag)
    return whole_text(concatenated(kept, "\n"))


def _fault(lines: Iterable[str], is_web: bool) -> str | None:
    """What is wrong with a file whose lines with tags are these.

    A crawled page may itself hold `<DOC>` and `<DOCNO>`, so a web document is known by its `<DOCHDR>`.
    """
    header = "<DOCHDR>" if is_web else "<DOCNO>"
    documents, is_open, has_header, has_id = 0, False, False, False
    for line in lines:
        tag = line.strip()
        opens = tag.startswith(("<DOC>", "<DOC "))
        is_header = (tag if is_web else line).startswith(header)
        if not is_open:
            if opens:
                documents, is_open, has_header = documents + 1, True, False
                has_id = bool(re.search('id="[^"]+"', tag))
            elif is_header or not is_web:
                return f"{tag[:60]!r} is in no document: a line that starts with <DOC> is missing before it"
        elif (opens and not is_web) or (is_header and has_header):
            return f"document {documents} has no line that starts with </DOC> before the next document"
        elif is_header:
            has_header = True
        elif tag.startswith("</DOC>"):
            if not (has_header or has_id or is_web):
                return f"document {documents} has no line that starts with <DOCNO>"
            is_open = False
    if is_open:
        return "the last document has no line that starts with </DOC>, as if the file were cut short"
    return None


def check_file(collection: Any, name: str, file: Path) -> None:
    """Read a file as the collection class `name` unpacks it, and check its records. Use within `in_java`."""
    with closing(collection.createFileSegment(java_path(file))) as segment:
        lines = Job(_tag_lines().bindTo(segment.bufferedReader)).result()[1:]
    if fault := _fault(filter(None, lines.split("\n")), name == WEB_COLLECTION):
        raise QluceneError(f"Anserini's {name} would misread {file.resolve()}: {fault}; {_OWN_READER}")
