"""From topics as users give them to analysed queries."""

import re
from collections.abc import Mapping
from itertools import chain
from numbers import Real

import numpy as np

from qlucene import limits
from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.index.opened import OpenIndex
from qlucene.models.queries import Queries
from qlucene.query import Terms, Topic, Topics
from qlucene.settings import HAN

_HAN = re.compile(rf"[{HAN}\uf900-\ufaff\U00020000-\U0003ffff]")  # the rare ones too
_MOST_HOLDING = 1000
_LONE_CHARACTERS = {"bigram": 10, "word": 1}  # among words, a few single characters are an ordinary query


def _checked_weights(qid: str, query: object) -> Mapping[str, float]:
    if not isinstance(query, Mapping):
        raise QluceneError(f"topic {qid}: a query is text, or a dict of words and weights, not {query!r}")
    for word, weight in query.items():
        if (
            not isinstance(word, str)
            or not isinstance(weight, Real)
            or not 0 <= float(weight) <= limits.QUERY_WEIGHT
        ):
            raise QluceneError(
                f"topic {qid}: each word needs a weight from 0 to {limits.QUERY_WEIGHT:,}, "
                f"and {word!r} has {weight!r}"
            )
    return query


def _terms_with(index: OpenIndex, characters: list[str]) -> Terms:
    """Bigrams and words hide the characters within them, so those terms share a character's weight."""
    terms, vocabulary = Terms(), index.collection.vocabulary()
    for character in characters:
        holding = [term for term in vocabulary if character in term] or [character]
        frequent = np.argsort(-index.collection.statistics(holding).df, kind="stable")[:_MOST_HOLDING]
        for position in frequent:
            terms[holding[position]] = terms.get(holding[position], 0) + 1 / len(frequent)
    log.info(
        "a query of single characters (%s) is searched as the terms that hold them", " ".join(characters)
    )
    return terms


def prepare(index: OpenIndex, topics: Topics) -> Queries:
    """Analyse all the topics in one call into Java."""
    if isinstance(topics, Queries):
        return topics
    ids = list(map(str, topics))
    if len(set(ids)) < len(ids):
        raise QluceneError("two topics have the same id, once as a number and once as text")
    queries: list[Topic] = list(topics.values())
    # A piece is a query's text, or one word of a weighted query.
    pieces = [
        (owner, text, weight)
        for owner, query in enumerate(queries)
        for text, weight in (
            ((query, 1.0),) if isinstance(query, str) else _checked_weights(ids[owner], query).items()
        )
    ]
    for owner, text, _ in pieces:
        if len(text) > limits.QUERY_CHARACTERS:
            raise QluceneError(f"topic {ids[owner]} is longer than {limits.QUERY_CHARACTERS:,} characters")
    literal = [isinstance(query, Terms) for query in queries]
    analysed = iter(index.tokens([text for owner, text, _ in pieces if not literal[owner]]))
    tokens = [[text] if literal[owner] else next(analysed) for owner, text, _ in pieces]
    sizes = list(map(len, tokens))
    owners = np.repeat(np.array([piece[0] for piece in pieces], np.int64), sizes)
    weights = np.repeat(np.array([piece[2] for piece in pieces], float), sizes)
    prepared = Queries.from_tokens(ids, owners, list(chain.from_iterable(tokens)), weights)
    if most := _LONE_CHARACTERS.get(index.analysis.granularity or ""):
        lone = {
            ids[owner]: _terms_with(index, found)
            for (owner, _, _), found in zip(pieces, tokens, strict=True)
            if isinstance(queries[owner], str) and 0 < len(found) <= most and all(map(_HAN.fullmatch, found))
        }
        prepared = Queries.from_terms({**prepared, **lone}) if lone else prepared
    for owner in np.flatnonzero(np.diff(prepared.starts) > limits.QUERY_TERMS).tolist():
        raise QluceneError(f"topic {ids[owner]} has more than {limits.QUERY_TERMS:,} distinct terms")
    return prepared
