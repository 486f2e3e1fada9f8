"""Tries a model on the other side's run: quickly on a sample of its hits, or on all of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from qlucene.console import progress
from qlucene.diagnostics.agreement import excess
from qlucene.diagnostics.exhaustive import Scored, numbers_of, score_collection
from qlucene.diagnostics.validation.listings import ListedRun, Listing
from qlucene.diagnostics.validation.matching import MISSING, SCORES, Expected, Fault, Match, match, misfit
from qlucene.diagnostics.validation.slips import Slip, Totals, formula
from qlucene.errors import QluceneError
from qlucene.index.index import Index
from qlucene.models import Model
from qlucene.models.base import Array
from qlucene.models.departures import Departure
from qlucene.models.parameters import AUTO
from qlucene.models.queries import Queries
from qlucene.models.reference import Evidence
from qlucene.pipeline.request import Request
from qlucene.pipeline.retrieval import Retrieval
from qlucene.pipeline.runner import Runner
from qlucene.pipeline.scorer import Plan

SAMPLE_HITS, SAMPLE_DEPTH, SAMPLE_TOPICS = 1200, 100, 50
COARSEST_UNIT = 0.0101
"""Scores with fewer than two decimals prove nothing equal."""
LEAST_SCORE_CHECKS, LEAST_ORDER_CHECKS = 5, 100


class Variant(NamedTuple):
    """Something that the other side may have computed."""

    model: Retrieval
    name: str = ""
    departures: Departure | None = None
    counts_terms_once: bool = False
    slips: tuple[Slip, ...] = ()


@dataclass(frozen=True)
class Outcome:
    matches: dict[str, Match]
    scored: bool
    unit: float
    strays: int = 0
    """Hits that are no candidates of the model's."""

    @cached_property
    def faults(self) -> dict[str, Fault]:
        return {qid: each.fault for qid, each in self.matches.items() if each.fault}

    @property
    def equal(self) -> bool:
        precise = self.scored and self.unit <= COARSEST_UNIT
        return precise and all(each.equal for each in self.matches.values())

    @property
    def decisive(self) -> bool:
        """Whether a wrong implementation would have been found out."""
        checks = sum(each.checks for each in self.matches.values())
        return self.equal or checks >= (LEAST_SCORE_CHECKS if self.scored else LEAST_ORDER_CHECKS)


@dataclass(frozen=True)
class Trial:
    """`run` has a listing for each of the queries."""

    index: Index
    request: Request
    run: ListedRun
    partial: bool
    sample_topics: int = SAMPLE_TOPICS
    _gathered: dict[object, list[Evidence]] = field(default_factory=dict, init=False)

    @property
    def queries(self) -> Queries:
        return self.request.queries

    def plan(self, variant: Variant, queries: Queries) -> Plan:
        if variant.counts_terms_once:
            queries = replace(queries, weights=np.ones(len(queries.weights)))
        return Runner(self.index, replace(self.request, queries=queries)).plan(variant.model)

    @cached_property
    def depth(self) -> int:
        return max(len(listing.docnos) for listing in self.run.listings.values())

    @cached_property
    def totals(self) -> Totals:
        counts = self.index.counts
        distinct = counts.sizes(np.arange(len(counts)))[2]
        return Totals(self.index.statistics()["terms"], int(distinct.sum()), counts.empty)

    @cached_property
    def _documents(self) -> list[Array]:
        docnos = [self.run.listings[qid].docnos for qid in self.queries]
        return np.split(numbers_of(self.index, np.concatenate(docnos)), np.cumsum(list(map(len, docnos))))

    @cached_property
    def sample(self) -> Queries:
        """Topics from all over the run."""
        ids = [qid for qid, listing in self.run.listings.items() if len(listing.docnos)]
        wanted = min(SAMPLE_HITS // min(self.depth, SAMPLE_DEPTH), self.sample_topics)
        return self.queries.select(ids[:: max(len(ids) // wanted, 1)])

    def gather(
        self, variant: Variant, queries: Queries, docnos: list[Array]
    ) -> Iterator[tuple[Model, Evidence]]:
        """For each query, its model and the counts of its documents."""
        plan = self.plan(variant, queries)
        return zip(map(plan.model_for, range(len(queries))), plan.evidence(docnos), strict=True)

    def _sample_evidence(self, variant: Variant, docnos: list[Array]) -> Iterable[tuple[Model, Evidence]]:
        """Without feedback or estimates, it is the same for any numbers."""
        model, rm3, values = variant.model.model, variant.model.rm3, variant.model.parameters()
        key = (
            type(model),
            model.additions,
            values.get("oov"),
            values.get("prior"),
            variant.counts_terms_once,
        )
        if rm3 or AUTO in values.values() or key not in self._gathered:
            found = list(self.gather(variant, self.sample, docnos))
            if not rm3:
                self._gathered[key] = [evidence for _, evidence in found]
            return found
        estimated, _ = model.estimated(lambda: self.index.counts)
        return zip(repeat(estimated), self._gathered[key], strict=False)

    def _scores(self, variant: Variant, listing: Listing, model: Model, evidence: Evidence) -> Array:
        """A document with no tokens may have the formula's limit or, as in our own reranks, -inf."""
        scores = formula(model, evidence, variant.departures, variant.slips)
        put_last = np.isneginf(listing.scores) if self.run.scored else self.partial
        return np.where((evidence.length == 0) & put_last, -np.inf, scores)

    def _expected(
        self, variant: Variant, listings: list[Listing], found: Iterable[tuple[Model, Evidence]]
    ) -> Iterator[tuple[Listing, Expected]]:
        for listing, (model, evidence) in zip(listings, found, strict=True):
            yield (
                listing,
                Expected.of(model, self._scores(variant, listing, model, evidence), evidence.weights),
            )

    def _sampled(self, variant: Variant) -> Iterator[tuple[Listing, Expected]]:
        listings = [self.run.listings[qid].head(SAMPLE_DEPTH) for qid in self.sample]
        return self._expected(
            variant, listings, self._sample_evidence(variant, [each.docnos for each in listings])
        )

    def misfit(self, variant: Variant) -> Array:
        return np.concatenate(
            [misfit(listing, ours.scores, self.run.scored) for listing, ours in self._sampled(variant)]
        )

    def _missing(self, qid: str, hits: Array, scored: Scored, slack: float) -> Fault | None:
        """The best candidate that the run lacks, if it beats a hit or the run has room for it."""
        left = np.zeros(len(scored.scores), bool)
        left[scored.candidates] = True
        left[hits] = False
        removing = qid in self.request.excluded
        if removing and (itself := self.index.counts.locate([qid])[0]) >= 0:
            left[itself] = False
        if not left.any():
            return None
        shown = [np.where(left, scored.scores, -np.inf).argmax()]
        if len(hits) and excess(scored.scores[shown[0]], scored.scores[hits].min()) > slack:
            shown.append(hits[scored.scores[hits].argmin()])
        elif len(hits) >= self.depth - removing:
            return None
        return Fault(MISSING, tuple(self.index.counts.docnos(np.array(shown))))

    def outcome(self, variant: Variant) -> Outcome:
        """Every hit against the variant's scores for the whole collection."""
        plan, matches, strays = self.plan(variant, self.queries), {}, 0
        with progress(f"Checking the run against {variant.model.model.name}", len(self.queries)) as advance:
            for position, (scored,) in enumerate(score_collection(plan, [variant.departures])):
                qid, model = self.queries.ids[position], plan.model_for(position)
                listing, weights = self.run.listings[qid], plan.queries.weights[plan.queries.span(position)]
                hits = self._documents[position]
                if (empty := self.index.counts.sizes(hits)[0] == 0).any():
                    (evidence,) = plan.part(position, position + 1).evidence([listing.docnos[empty]])
                    scored.scores[hits[empty]] = self._scores(variant, listing.where(empty), model, evidence)
                found = match(listing, Expected.of(model, scored.scores[hits], weights), self.run.scored)
                if not (found.fault or self.partial):
                    shown = scored._replace(scores=model.presented(scored.scores, weights))
                    found = found._replace(fault=self._missing(qid, hits, shown, found.slack))
                matches[qid] = found
                strays += int((~np.isin(hits, scored.candidates)).sum())
                advance(1)
        return Outcome(matches, self.run.scored, self.run.unit, strays)

    def _refutes(self, fault: Fault | None) -> bool:
        return fault is not None and (fault.kind == SCORES or not self.run.scored)

    def accounts_for(self, outcome: Outcome) -> bool:
        """Whether the scores, or without scores the order, decisively fit."""
        return outcome.decisive and not any(map(self._refutes, outcome.faults.values()))

    def fits_sample(self, variant: Variant) -> bool:
        """A quick check, which turns most variants down."""
        try:
            return not any(
                self._refutes(match(*each, self.run.scored).fault) for each in self._sampled(variant)
            )
        except QluceneError:  # the index cannot serve it, as for Anserini's RM3 without stored text
            return False

    def on_hits(self, variant: Variant) -> Outcome:
        """Every hit against the variant's score for it, with no look at the documents that the run lacks."""
        listings = [self.run.listings[qid] for qid in self.queries]
        found = self.gather(variant, self.queries, [each.docnos for each in listings])
        matches = (match(*each, self.run.scored) for each in self._expected(variant, listings, found))
        return Outcome(dict(zip(self.queries, matches, strict=True)), self.run.scored, self.run.unit)

    def refutes(self, outcome: Outcome) -> bool:
        """Whether the hits' own scores, or without scores their order, rule the model out."""
        return any(fault.kind != MISSING and self._refutes(fault) for fault in outcome.faults.values())

    def fitting(self, variant: Variant) -> Outcome | None:
        """The outcome of a variant that accounts for the run."""
        if variant.slips:
            return self.reproduces(variant)
        found = self.fits_sample(variant) and self.outcome(variant)
        return found if found and self.accounts_for(found) else None

    def reproduces(self, variant: Variant) -> Outcome | None:
        """The outcome of a variant that accounts for all the hits that the run has."""
        found = self.fits_sample(variant) and self.on_hits(variant)
        return found if found and self.accounts_for(found) else None
