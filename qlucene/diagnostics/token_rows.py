"""A neural model's score token by token, with each index term placed beside the word that it came from."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import pandas as pd

from qlucene.index.index import Index
from qlucene.neural.likelihood import TokenScores
from qlucene.neural.tokens import Token

CUT = "cut"
"""The `note` of a document that was too long to be read whole."""


def _terms_beside(index: Index, query: str, tokens: Sequence[Token]) -> list[str | None]:
    """A word's terms go beside its tokens, in order. A term that the query repeats is placed once."""
    words = list(re.finditer(r"\S+", query))
    ends, waiting = [word.end() for word in words], index.tokens([word[0] for word in words])
    placed: list[str | None] = []
    for token in tokens:
        word = bisect_right(ends, token.start)
        terms = waiting[word] if token.stop and word < len(words) else []
        placed.append(next((term for term in terms if term not in placed), None))
    return placed


def token_rows(index: Index, query: str, docnos: Sequence[str], scores: TokenScores) -> pd.DataFrame:
    """docno, term (a token), contribution (its log-probability), beside (an index term) and note."""
    shared = {"term": scores.spellings, "beside": _terms_beside(index, query, scores.tokens)}
    parts = (
        pd.DataFrame({"docno": docno, **shared, "contribution": values, "note": CUT if cut else ""})
        for docno, values, cut in zip(docnos, scores.values, scores.cut, strict=True)
    )
    return pd.concat(parts, ignore_index=True)
