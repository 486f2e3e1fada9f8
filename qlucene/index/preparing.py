"""From topics as users give them to analysed queries."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from qlucene import limits
from qlucene.console import examples, log
from qlucene.errors import QluceneError
from qlucene.models.queries import Queries
from qlucene.query import Query, Terms, Topics
from qlucene.settings import HAN

if TYPE_CHECKING:
    from qlucene.index.index import Index

TopicsLike = Topics | str | Iterable[Any]
"""Any form of topics that `Index` takes."""

SINGLE = "1"
"""The topic id of a query that is given alone."""

_COLUMNS = {
    "qid": ("qid queryid topicid", "id num number"),
    "query": ("query querytext text question", "title"),
}
_HAN = re.compile(rf"[{HAN}\uf900-\ufaff\U00020000-\U0003ffff]")  # the rare ones too
_MOST_HOLDING = 1000
_LONE_CHARACTERS = {"bigram": 10, "word": 1}  # among words, a few single characters are an ordinary query


def checked_weights(qid: str, query: object) -> Mapping[str, float]:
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


def _terms_with(index: "Index", characters: list[str]) -> Terms:
    """Bigrams and words hide the characters within them, so those terms share a character's weight."""
    terms, vocabulary = Terms(), index.counts.vocabulary()
    for character in characters:
        holding = [term for term in vocabulary if character in term] or [character]
        frequent = np.argsort(-index.counts.statistics(holding).df, kind="stable")[:_MOST_HOLDING]
        for position in frequent:
            terms[holding[position]] = terms.get(holding[position], 0) + 1 / len(frequent)
    log.info(
        "a query of single characters (%s) is searched as the terms that hold them", " ".join(characters)
    )
    return terms


def _pairs_in_frame(frame: Any) -> Iterable[tuple[Any, Any]]:
    from qlucene.run import named_columns

    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    if len(found := named_columns(frame.columns, _COLUMNS, "the topics")) < len(_COLUMNS):
        raise QluceneError(
            f"the topics need the columns qid and query, and have {examples(frame.columns, 12)}"
        )
    return zip(frame[found["qid"]].tolist(), frame[found["query"]].tolist(), strict=True)


def as_topics(topics: Any) -> Topics:
    """Topics by their ids as text."""
    if isinstance(topics, str | Terms):
        return {SINGLE: topics}
    if isinstance(topics, Queries):
        return topics
    if hasattr(topics, "columns"):
        topics = _pairs_in_frame(topics)
    if not isinstance(topics, Iterable):
        raise QluceneError(
            f"topics are a dict from id to query, a DataFrame, a Series or a list, not {topics!r:.60}"
        )
    listed = list(topics.items() if hasattr(topics, "items") else topics)
    pairs: Iterable[Any] = (
        listed if all(isinstance(each, tuple) and len(each) == 2 for each in listed) else enumerate(listed, 1)
    )
    by_id = {
        str(int(qid) if isinstance(qid, float) and qid.is_integer() else qid): query for qid, query in pairs
    }
    if len(by_id) < len(listed):
        raise QluceneError("two topics have the same id, perhaps once as a number and once as text")
    return by_id


def prepare(index: "Index", topics: TopicsLike) -> Queries:
    """Analyse all the topics in one call into Java."""
    if isinstance(topics := as_topics(topics), Queries):
        return topics
    ids, queries = list(topics), list(topics.values())
    # A piece is a query's text, or one word of a weighted query.
    pieces = [
        (owner, text, weight)
        for owner, query in enumerate(queries)
        for text, weight in (
            ((query, 1.0),) if isinstance(query, str) else checked_weights(ids[owner], query).items()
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
    of_text = {
        owner: found
        for (owner, _, _), found in zip(pieces, tokens, strict=True)
        if isinstance(queries[owner], str)
    }
    texts = [query if isinstance(query, str) else getattr(query, "text", None) for query in queries]
    sequences = [of_text.get(owner, getattr(query, "sequence", None)) for owner, query in enumerate(queries)]
    prepared = Queries.from_tokens(ids, owners, list(chain.from_iterable(tokens)), weights, texts, sequences)
    if most := _LONE_CHARACTERS.get(index.analysis.granularity or ""):
        lone = {  # the terms that hold a character stand in no order
            ids[owner]: Query(_terms_with(index, found), texts[owner], ())
            for owner, found in of_text.items()
            if 0 < len(found) <= most and all(map(_HAN.fullmatch, found))
        }
        prepared = Queries.from_terms({**prepared, **lone}) if lone else prepared
    for owner in np.flatnonzero(np.diff(prepared.starts) > limits.QUERY_TERMS).tolist():
        raise QluceneError(f"topic {ids[owner]} has more than {limits.QUERY_TERMS:,} distinct terms")
    return prepared


def topics_of(qids: list[str], queries: Queries) -> Queries:
    """The queries of a run's topics, under the run's ids and in the queries' order."""
    from qlucene.formats.align import pair_ids

    names = pair_ids(list(queries), qids, "the topics", "the run", complete=False)
    if unknown := sorted(set(qids) - set(names.values())):
        raise QluceneError(
            f"the run has topics that the topics lack: {examples(unknown)}; they have {examples(queries.ids)}"
        )
    return Queries.from_terms({names[qid]: terms for qid, terms in queries.items() if qid in names})
