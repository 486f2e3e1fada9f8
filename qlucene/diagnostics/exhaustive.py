"""The reference scorer over a whole collection, at the cost of the queries' postings.

A term's contribution to a document that lacks it depends only on the document's sizes. So the reference is
asked once for each posting and once for each term and size, and the queries of a batch share its answers.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from qlucene.engine.borrowed import most_postings
from qlucene.index.index import Index
from qlucene.index.lexical_scorer import LexicalScorer
from qlucene.models import Model, Statistics, reference
from qlucene.models.base import Array
from qlucene.models.departures import Departure
from qlucene.models.reference import Evidence
from qlucene.pipeline.scorer import Plan
from qlucene.ranking import best_few

BATCH_CELLS = 3_000_000
"""The most answers that a batch of several queries keeps, for each set of departures."""


class Scored(NamedTuple):
    """One query's float64 score for every document, and the documents that a search may return."""

    scores: Array
    candidates: Array

    def top(self, index: Index, depth: int) -> Array:
        """The best candidates, in a search's order."""
        return self.candidates[
            best_few(self.scores[self.candidates], self.candidates, index.counts.id_keys, depth)
        ]


def numbers_of(index: Index, docnos: Array) -> Array:
    """The documents' numbers for a whole run, in which most ids recur."""
    codes, distinct = pd.factorize(docnos)
    return index.counts.require(distinct)[codes]


class _Collection:
    def __init__(self, plan: Plan, departures: Sequence[Departure | None]) -> None:
        assert isinstance(plan.scorer, LexicalScorer)
        self.plan, self.departures, self.counts = plan, departures, plan.scorer.counts
        model, file_prior = plan.models[0], plan.scorer.file_prior
        sizes = self.counts.sizes(np.arange(len(self.counts.base)))
        self.statistics = plan.scorer.statistics(plan.queries.vocabulary)
        prior = file_prior if len(file_prior) else model.log_prior(sizes[0], self.statistics)
        self.prior = np.where(sizes[0] > 0, prior, -np.inf)
        # Documents are numbered by size, so those that the model cannot tell apart are neighbours.
        new = np.diff(sizes if model.reads_distinct_terms else sizes[:2], prepend=-1).any(axis=0)
        self.sizes, self.size_of, self.examples = sizes[:, new], new.cumsum() - 1, np.flatnonzero(new)

    def _terms(self, first: int, stop: int) -> Array:
        queries = self.plan.queries
        return np.unique(queries.terms[queries.starts[first] : queries.starts[stop]])

    def batches(self, first: int, stop: int) -> Iterator[tuple[int, int]]:
        terms = self._terms(first, stop)
        postings = most_postings(self.counts, self.plan.queries.vocabulary[terms], self.statistics.df[terms])
        cells = postings.sum() + len(terms) * self.sizes.shape[1]
        if stop - first <= 1 or (cells <= BATCH_CELLS and len(self.plan.models) == 1):
            yield first, stop
        else:
            yield from self.batches(first, (first + stop) // 2)
            yield from self.batches((first + stop) // 2, stop)

    def _answers(
        self, model: Model, features: Array, statistics: Statistics, tf: csr_array
    ) -> list[tuple[Array, Array]]:
        """For each set of departures: what a term gives a size that lacks it, and a posting beyond that."""

        def evidence(of: Statistics, counts: Array, which: Array, documents: Array) -> Evidence:
            length, stored_length, distinct = self.sizes[:, self.size_of[documents]]
            further = self.counts.further_evidence(features, which, documents[:, None])
            return Evidence(
                np.empty(0), np.ones(1), of, counts, length, stored_length, distinct, np.zeros(1), **further
            )

        terms, sizes = np.repeat(np.arange(tf.shape[0]), np.diff(tf.indptr)), self.size_of[tf.indices]
        lacking = evidence(
            statistics, np.zeros((self.sizes.shape[1], tf.shape[0])), np.arange(len(features)), self.examples
        )
        # A posting is a row with a term of its own, so the statistics stand in a column too.
        holding = evidence(statistics.of(terms[:, None]), tf.data[:, None], terms[:, None], tf.indices)
        answers = []
        for departures in self.departures:
            absent = reference.contributions(model, lacking, departures).T.copy()
            absent[np.isneginf(absent)] = 0  # `scored` rules out a document that lacks such a term
            gains = reference.contributions(model, holding, departures)[:, 0] - absent[terms, sizes]
            answers.append((absent, gains))
        return answers

    def scored(self, first: int, stop: int) -> Iterator[list[Scored]]:
        queries, model, used = self.plan.queries, self.plan.model_for(first), self._terms(first, stop)
        tf = self.counts.postings(queries.vocabulary[used])
        answers = self._answers(model, queries.vocabulary[used], self.statistics.of(used), tf)
        for span in map(queries.span, range(first, stop)):
            terms, weights = np.searchsorted(used, queries.terms[span]), queries.weights[span]
            df = tf.indptr[terms + 1] - tf.indptr[terms]
            postings = np.arange(df.sum()) + np.repeat(tf.indptr[terms] - (df.cumsum() - df), df)
            holding, weight = tf.indices[postings].astype(np.intp), np.repeat(weights, df)
            matched = np.bincount(holding, minlength=tf.shape[1])
            prior = self.prior
            if model.needs_every_term:
                matched[matched < len(terms)] = 0
                prior = np.where(matched > 0, prior, -np.inf)
            ranks_all = model.ranks_all and len(terms) > 0
            candidates = np.flatnonzero(np.isfinite(prior) & (ranks_all | (matched > 0)))
            yield [
                Scored(
                    (weights @ absent[terms])[self.size_of]
                    + np.bincount(holding, weight * gains[postings], len(prior))
                    + prior,
                    candidates,
                )
                for absent, gains in answers
            ]


def score_collection(plan: Plan, departures: Sequence[Departure | None] = (None,)) -> Iterator[list[Scored]]:
    """For each of the plan's queries, its scores under each set of departures; None is the model's own."""
    collection = _Collection(plan, departures)
    for first, stop in collection.batches(0, len(plan.queries)):
        yield from collection.scored(first, stop)
