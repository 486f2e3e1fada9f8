"""A grid of models on a small collection, measured without searching it at each point.

A measure sees only where the judged documents stand, and a document's rank is the number of documents
ahead of it. So the reference scorer's gain for each posting is added up, and those documents are counted.
A topic on which rounding could decide a rank is searched after all. The scores are thus a search's own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qlucene.console import hushed
from qlucene.engine.compiled import kernel
from qlucene.engine.sparse_rows import Rows
from qlucene.evaluation.evaluator import Evaluator, JudgedHits
from qlucene.models import ExactModel, LuceneDirichlet, LuceneJelinekMercer, Model, Statistics, reference
from qlucene.models.base import GRID, Array
from qlucene.models.departures import Departure
from qlucene.models.queries import Queries
from qlucene.pipeline.retrieval import Retrieve
from qlucene.pipeline.runner import Runner
from qlucene.pipeline.stage import Stage
from qlucene.workers import Workers

MOST_COMPARISONS = 250_000
"""For one topic, of each document with each judged one. Beyond that a search, which prunes, is quicker."""
_OTHER_PASSES = 3  # over the documents, for each topic
_FLOAT32_ERROR, _FLOAT32_ERROR_A_TOKEN = 1e-6, 3e-7
"""Twice what Lucene's rounding can do to the difference of two likelihoods: relative, and near zero."""
_FLOAT64_ERROR = 1e-13
_POSTINGS_AT_ONCE = 1 << 14  # which stay in the processor's cache
_UNMATCHED = -(2**63)
"""The bits of minus zero. A sum that starts there shows whether anything was added, even a gain of 0."""


@kernel
def _count(
    queries: Rows,
    gains: Rows,
    documents: Array,
    sought: Rows,
    errors: Array,
    matches: Array,
    counts: Array,
) -> None:
    """Fill each query's number of `matches`, and the score (`sought.values`) of each document that it seeks.

    `documents` has their biases, priors and ranks by id. A row of `counts` gets how many documents are surely
    ahead, how many have the very same score, how many of those have an earlier id, and how many others are
    within the query's `errors`, which are a relative and an absolute one.
    """
    bias, prior, id_rank = documents[0], documents[1], documents[2]
    scores = np.empty(len(bias))
    bits = scores.view(np.int64)
    for query in range(len(matches)):
        bits[:], length = _UNMATCHED, 0.0
        for place in range(queries.starts[query], queries.starts[query + 1]):
            term, weight = queries.columns[place], queries.values[place]
            length += weight
            holding = gains.columns[gains.starts[term] : gains.starts[term + 1]]
            values = gains.values[gains.starts[term] : gains.starts[term + 1]]
            for posting in range(len(holding)):
                scores[holding[posting]] += weight * values[posting] + 0.0  # which is never minus zero
        found = 0
        for other in range(len(scores)):
            total, matched = scores[other] + length * bias[other] + prior[other], bits[other] != _UNMATCHED
            scores[other] = total if matched else -np.inf
            found += matched
        matches[query] = found
        for row in range(sought.starts[query], sought.starts[query + 1]):
            own = sought.values[row] = scores[sought.columns[row]]
            if own == -np.inf:
                continue
            error, own_id = errors[query, 0] * abs(own) + errors[query, 1], id_rank[sought.columns[row]]
            ahead = tied = earlier = reached = 0
            for other in range(len(scores)):
                ahead += scores[other] > own + error
                reached += scores[other] >= own - error
            if reached > ahead + 1:
                for other in range(len(scores)):
                    tied += scores[other] == own
                    earlier += (scores[other] == own) & (id_rank[other] < own_id)
            tied = max(tied, 1)
            counts[row, 0], counts[row, 1], counts[row, 2] = ahead, tied - 1, earlier
            counts[row, 3] = reached - ahead - tied


def _is_sum(stage: Stage) -> bool:
    """Whether a score is gains, a bias and a constant. Lucene's BM25 rounds even equal gains apart."""
    if type(stage) is not Retrieve:
        return False
    model = stage.model
    return (
        model.is_plain
        and (isinstance(model, ExactModel) or type(model) in (LuceneDirichlet, LuceneJelinekMercer))
        and not (
            model.ranks_all
            or model.needs_every_term
            or model.keeps_unknown_terms
            or model.estimates_each_query
        )
    )


def is_countable(runner: Runner, evaluator: Evaluator, pipelines: Sequence[Stage]) -> bool:
    reader, judged = runner.index.reader, len(evaluator.qrels) / len(evaluator.topics)
    return (
        len(pipelines) > 1
        and not runner.index.workers.elsewhere
        and reader.documents * (judged + _OTHER_PASSES) <= MOST_COMPARISONS
        and not reader.deleted
        and reader.sorts_by_id
        and all(map(_is_sum, pipelines))
    )


class Counting:
    """For pipelines of which `is_countable` holds."""

    def __init__(self, runner: Runner, evaluator: Evaluator) -> None:
        self._runner, self._evaluator = runner, evaluator
        request, counts, qrels = runner.request, runner.index.counts, evaluator.qrels
        known = counts.statistics(request.queries.vocabulary).df > 0
        self._queries = queries = Queries.from_terms(request.queries.where(known[request.queries.terms]))
        self._statistics, self._tf = (
            counts.statistics(queries.vocabulary),
            counts.postings(queries.vocabulary),
        )
        self._terms = np.repeat(np.arange(len(queries.vocabulary)), np.diff(self._tf.indptr))
        everyone = np.arange(len(counts))
        self._sizes, self._id_rank = counts.sizes(everyone), np.argsort(np.argsort(counts.id_keys(everyone)))
        self._topics = evaluator.topics.get_indexer(queries.ids)
        # Each query seeks its judged documents, and its own if that is excluded. The latter has no judgment.
        places = {qid: place for place, qid in enumerate(queries.ids)}
        own = [qid for qid in queries.ids if qid in request.excluded]
        owners = np.array([places.get(qid, -1) for qid in (*qrels["qid"], *own)])
        documents = counts.locate([*qrels["docno"], *own])
        rows = np.flatnonzero((owners >= 0) & (documents >= 0))
        rows = rows[np.argsort(owners[rows], kind="stable")]
        self._owners, self._sought = owners[rows], documents[rows]
        self._judgments = np.where(rows < len(qrels), rows, -1)

    def _contributions(self, model: Model, statistics: Statistics, tf: Array, documents: Array) -> Array:
        """The reference scorer's, for a weight of 1 and arrays that broadcast to documents by terms."""
        length, stored, distinct = self._sizes.take(documents, axis=1)
        evidence = reference.Evidence(
            np.empty(0), np.ones(1), statistics, tf, length, stored, distinct, np.zeros(1)
        )
        return reference.contributions(model, evidence)

    def _parts(self, model: Model) -> tuple[Array, Array, Array]:
        """Each posting's gain, each document's bias and each term's constant."""
        tf, terms, statistics, everyone = (
            self._tf,
            self._terms,
            self._statistics,
            np.arange(self._tf.shape[1]),
        )
        constant = self._contributions(model, statistics, np.zeros((1, tf.shape[0])), everyone[-1:])[0]
        bias = self._contributions(
            model, statistics.of(np.zeros(1, int)), np.zeros((len(everyone), 1)), everyone
        )
        bias, gains = bias[:, 0] - constant[0], np.empty(tf.nnz)
        for start in range(0, tf.nnz, _POSTINGS_AT_ONCE):
            span = slice(start, start + _POSTINGS_AT_ONCE)
            documents, own = tf.indices[span], terms[span]
            held = self._contributions(model, statistics.of(own[:, None]), tf.data[span, None], documents)
            gains[span] = held[:, 0] - bias[documents] - constant[own]
        return gains, bias, constant

    def _may_clamp_otherwise(self, model: Model) -> bool:
        """Where tf / dl is p itself, Lucene's rounding decides between a score of 0 and one just above."""
        if Departure.CLAMP not in model.departures:
            return False
        p = reference.collection_probability(model.exact(), self._statistics, model.departures)  # type: ignore[arg-type]
        return bool((np.abs(p[self._terms] * self._sizes[1][self._tf.indices] - self._tf.data) < GRID).any())

    def _counted(self, model: Model) -> tuple[JudgedHits, Array]:
        """With the places of the queries whose ranks are in doubt, and whose hits are left out."""
        queries, owners, depth = self._queries, self._owners, self._runner.request.hits
        asking = queries.starts, queries.terms.astype(np.int64), queries.weights.astype(float)
        gains, bias, constant = self._parts(model)
        errors, float32 = np.empty((len(queries), 2)), Departure.FLOAT32 in model.departures
        constants = queries.sums(queries.weights * constant[queries.terms])
        if float32:
            errors[:, 0] = _FLOAT32_ERROR
            errors[:, 1] = _FLOAT32_ERROR_A_TOKEN * queries.sums(queries.weights)
        else:
            errors[:, 0], errors[:, 1] = _FLOAT64_ERROR, 2 * GRID + _FLOAT64_ERROR * np.abs(constants)
        matches, counts = np.zeros(len(queries), np.int64), np.zeros((len(owners), 4), np.int64)
        sought = Rows(
            np.searchsorted(owners, np.arange(len(queries) + 1)), self._sought, np.zeros(len(owners))
        )
        documents = np.array([bias, model.log_prior(self._sizes[0], self._statistics), self._id_rank])
        postings = Rows(self._tf.indptr.astype(np.int64), self._tf.indices.astype(np.uint32), gains)
        _count(Rows(*asking), postings, documents, sought, errors, matches, counts)

        ahead, tied, earlier, near = counts.T
        found, unsure = np.isfinite(sought.values) & (ahead < depth), near > 0
        if not float32:  # scores that are equal here may in a search fall on both sides of a step of the grid
            scores, size = np.where(found, sought.values, 0), np.abs(constants[owners])
            to_step = np.abs((scores + constants[owners]) / GRID % 1 - 0.5) * GRID
            unsure |= (tied > 0) & (to_step < _FLOAT64_ERROR * (np.abs(scores) + size))
        doubtful = np.unique(owners[found & unsure])
        if not np.isfinite(gains).all() or self._may_clamp_otherwise(model):
            doubtful = np.arange(len(queries))

        positions, is_own = ahead + earlier, self._judgments < 0
        found &= positions < depth
        own_position = np.full(len(queries), depth)
        own_position[owners[found & is_own]] = positions[found & is_own]
        kept = found & ~is_own & (positions != own_position[owners]) & ~np.isin(owners, doubtful)
        positions -= positions > own_position[owners]
        lengths, judged = np.zeros(len(self._evaluator.topics), np.int64), self._topics >= 0
        lengths[self._topics[judged]] = (np.minimum(matches, depth) - (own_position < depth))[judged]
        return JudgedHits(
            lengths, self._topics[owners[kept]], positions[kept], self._judgments[kept]
        ), doubtful

    def scores(self, pipelines: Sequence[Stage]) -> Iterator[Array]:
        """Each pipeline's first measure, by topic."""
        runner, evaluator, queries = self._runner, self._evaluator, self._runner.request.queries
        models = [runner.plan(stage.require_scoring()).models[0] for stage in pipelines]
        if not self._tf.nnz:
            yield from (evaluator.of_valid(runner.run(stage)).to_numpy()[:, 0] for stage in pipelines)
            return
        counted = Workers().map(self._counted, models, runner.request.threads)
        for stage, (hits, doubtful) in zip(pipelines, counted, strict=True):
            column = evaluator.of_judged(hits).to_numpy()[:, 0].copy()
            if len(doubtful := doubtful[self._topics[doubtful] >= 0]):
                request = replace(runner.request, queries=queries.select(queries.ids[at] for at in doubtful))
                with hushed():
                    searched = evaluator.of_valid(Runner(runner.index, request).run(stage))
                column[self._topics[doubtful]] = searched.to_numpy()[self._topics[doubtful], 0]
            yield column
