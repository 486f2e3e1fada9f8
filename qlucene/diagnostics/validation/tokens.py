"""The other side's own tokens, taken exactly as they are, in an index that lasts for one check."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xxhash

from qlucene.console import hushed
from qlucene.errors import QluceneError
from qlucene.formats.files import one_file
from qlucene.index.build import build_index
from qlucene.index.index import Index
from qlucene.settings import Reading
from qlucene.storage import StrPath

SAVING = 'json.dump({"documents": documents, "topics": topics}, open("tokens.json", "w"))'
_UNSAFE = re.compile(r"[%\s\x00-\x1f\ud800-\udfff]")
_LONGEST = 100  # characters; Lucene cuts a token at 255 UTF-16 units


def read_tokens(path: StrPath, reading: Reading = Reading()) -> tuple[Any, Any]:
    """The documents and the topics of a file that was written as `SAVING` does."""
    with one_file(path, reading.encoding, "", "--encoding") as file:
        try:
            saved = json.loads("".join(file.blocks()))
            return saved["documents"], saved["topics"]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise QluceneError(
                f'{path} is not one JSON object with "documents" and "topics"; write it with {SAVING}'
            ) from error


def _term(token: object) -> str:
    """A term that survives splitting at white space, and that no other token has. Most are the token."""
    term = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X};", str(token)) or "%empty;"
    return term if len(term) <= _LONGEST else f"{term[:_LONGEST]}%{xxhash.xxh3_64_hexdigest(term.encode())}"


def joined(tokens: Any, kind: str) -> dict[str, str]:
    """Each list of tokens as the text that --pretokenized reads. `kind` is document or topic."""
    if not isinstance(tokens, Mapping) or not tokens:
        raise QluceneError(f"the {kind}s must be a dict from each id to a list of tokens, not {tokens!r:.60}")
    term, texts = cache(_term), {}
    for name, each in tokens.items():
        if not isinstance(each, list | tuple) or not all(isinstance(token, str | Integral) for token in each):
            raise QluceneError(
                f"{kind} {name} needs a list of its tokens, repeats included, and has {each!r:.60}"
            )
        texts[str(name)] = " ".join(map(term, each))
    if len(texts) < len(tokens):
        raise QluceneError(f"two {kind}s have the same id, once as a number and once as text")
    return texts


@contextmanager
def indexed(documents: Any) -> Iterator[Index]:
    texts = joined(documents, "document")
    with TemporaryDirectory(prefix="qlucene-", ignore_cleanup_errors=True) as name:
        with hushed():
            index = build_index(texts.items(), Path(name, "tokens"), pretokenized=True)
        with index:
            yield index
