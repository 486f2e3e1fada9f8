"""What the HTML pages share. Users' text reaches a page escaped by Jinja, or as data for text nodes."""

import base64
import gzip
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from qlucene.console import counted
from qlucene.index.index import Index
from qlucene.query import Topic
from qlucene.report.tables import Cell, written
from qlucene.storage import StrPath, whole_file

_WORD = re.compile(r"[^\W_\u2e80-\u9fff]+")
"""As in common.js, which finds the terms of scripts without spaces as substrings."""


def _packed(data: object) -> str:
    """JSON, compressed; in Base64 no text can close the element that holds it. Infinities become null."""
    return base64.b64encode(gzip.compress(orjson.dumps(data), 4, mtime=0)).decode()


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("qlucene.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"packed": _packed, "written": written, "counted": counted}
    templates.tests["cell"] = lambda value: isinstance(value, Cell)
    return templates


def write_page(path: StrPath, template: str, **values: Any) -> None:
    page = _templates().get_template(template).render(values)
    with whole_file(path) as draft:
        draft.write_bytes(page.encode(errors="backslashreplace"))


def query_text(query: Topic) -> str:
    return (
        query if isinstance(query, str) else " ".join(f"{word}^{weight:g}" for word, weight in query.items())
    )


def excerpt(text: str | None, size: int) -> str:
    """The first `size` bytes of a text, on one line."""
    line = " ".join((text or "").split()).encode(errors="replace")
    return line[:size].decode(errors="ignore") + ("…" if len(line) > size else "")


def word_forms(index: Index, texts: Sequence[str], terms: Collection[str]) -> list[tuple[str, str]]:
    """The words of the texts that the analyzer turns into one of `terms`, each with its term, for marking."""
    words = sorted(set(_WORD.findall(" ".join(set(" ".join(texts).lower().split())))))
    analysed = zip(words, index.tokens(words), strict=True)
    return [(word, tokens[0]) for word, tokens in analysed if len(tokens) == 1 and tokens[0] in terms]
