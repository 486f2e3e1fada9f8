"""ln P(query | prompt with a document) for texts. Each pair is computed once."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from qlucene.console import counted, slow_progress
from qlucene.errors import QluceneError
from qlucene.neural.checkpoints import Checkpoint, load
from qlucene.neural.store import Score, digest, open_store
from qlucene.neural.tokens import Ids, Pair, Token

DOCUMENTS_AT_ONCE = 16


class Texts(NamedTuple):
    query: str
    document: str


class TokenScores(NamedTuple):
    """One query's tokens, the end mark last, given each of some documents."""

    tokens: list[Token]
    spellings: list[str]
    values: list[list[float]]
    """For each document, the log-probability of each token."""
    cut: list[bool]


def _groups(pairs: Iterable[Texts]) -> list[list[Texts]]:
    """Each group has all the pairs of a few documents of similar lengths.

    The groups come in a fixed random order, so that the time taken so far foretells the time left.
    """
    by_document: dict[str, list[Texts]] = {}
    for pair in pairs:
        by_document.setdefault(pair.document, []).append(pair)
    ordered = sorted(by_document, key=len)
    groups = [
        [pair for document in ordered[first : first + DOCUMENTS_AT_ONCE] for pair in by_document[document]]
        for first in range(0, len(ordered), DOCUMENTS_AT_ONCE)
    ]
    return random.Random(0).sample(groups, len(groups))


class Likelihood:
    def __init__(self, checkpoint: Checkpoint, prompt: str) -> None:
        self._checkpoint, self._prompt = checkpoint, prompt
        self._tokenizer = load(checkpoint).tokenizer
        self._target = cache(self._target_ids)

    def _target_ids(self, query: str) -> Ids:
        return tuple(token.id for token in self._tokenizer.target(self._prompt, query))

    def check(self, queries: Mapping[str, str]) -> None:
        """Refuse a query, named by its topic, that is too long to be scored whole."""
        prompt_tokens = sum(map(len, self._tokenizer.context(self._prompt, "")))
        for qid, query in queries.items():
            try:
                self._tokenizer.room(prompt_tokens, len(self._target(query)))
            except QluceneError as error:
                raise QluceneError(f"neural, topic {qid}: {error}") from None

    def _computed(self, group: Sequence[Texts]) -> Iterator[dict[Texts, tuple[list[float], bool]]]:
        """A batch at a time: each pair's tokens' log-probabilities, and whether its document was cut."""
        documents = dict.fromkeys(texts.document for texts in group)
        contexts = {document: self._tokenizer.context(self._prompt, document) for document in documents}
        owners: dict[Pair, list[tuple[Texts, bool]]] = {}  # different texts may have the same tokens
        for texts in group:
            (before, own, after), target = contexts[texts.document], self._target(texts.query)
            room = self._tokenizer.room(len(before) + len(after), len(target))
            owners.setdefault(Pair(before + own[:room] + after, target), []).append((texts, len(own) > room))
        if not all(len(pair.context) > 1 for pair in owners):
            raise QluceneError("neural: the prompt needs more words of its own, for a document that has none")
        for batch in load(self._checkpoint).scored(list(owners)):
            if any(math.isnan(values.sum()) for values in batch.values()):
                raise QluceneError(f"neural: {self._checkpoint.source} gave a score that is not a number")
            yield {texts: (each.tolist(), cut) for pair, each in batch.items() for texts, cut in owners[pair]}

    def scores(self, pairs: Iterable[Texts]) -> dict[Texts, Score]:
        """From the store where it has them. The others go into it as soon as they are computed."""
        digest_of = cache(digest)
        keys = {pair: digest_of(pair.query) + digest_of(pair.document) for pair in pairs}
        with open_store(self._checkpoint.revision, self._prompt) as store:
            scores = {pair: score for pair, key in keys.items() if (score := store.get(key))}
            if not (new := [pair for pair in keys if pair not in scores]):
                return scores
            of_all = f" of {len(keys):,}" if scores else ""
            with slow_progress(
                f"neural: scoring {counted(len(new), 'new pair')}{of_all}", len(new)
            ) as advance:
                for batch in (batch for group in _groups(new) for batch in self._computed(group)):
                    done = {pair: Score(sum(values), cut) for pair, (values, cut) in batch.items()}
                    store.add({keys[pair]: score for pair, score in done.items()})
                    scores |= done
                    advance(len(done))
        return scores

    def token_scores(self, query: str, documents: Sequence[str]) -> TokenScores:
        pairs, tokens = (
            [Texts(query, each) for each in documents],
            self._tokenizer.target(self._prompt, query),
        )
        found = {pair: each for batch in self._computed(pairs) for pair, each in batch.items()}
        values, cut = zip(*map(found.__getitem__, pairs), strict=True)
        return TokenScores(tokens, list(map(self._tokenizer.spelling, tokens)), list(values), list(cut))
