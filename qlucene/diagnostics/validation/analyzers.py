"""Signs that the other side turns text into other terms than we do."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from qlucene.diagnostics.validation.matching import misfit
from qlucene.diagnostics.validation.trial import SAMPLE_DEPTH, Trial, Variant
from qlucene.jvm.analyzer import Analyzer
from qlucene.models import Statistics, reference
from qlucene.models.base import Array
from qlucene.models.lucene import stored_length
from qlucene.pipeline.retrieval import Retrieval
from qlucene.settings import Analysis

OTHERS = {
    "en": {
        "Porter stems and no stop words": Analysis(),
        "Porter stems and stop words kept": Analysis(keep_stopwords=True),
        "Krovetz stems": Analysis(stemmer="krovetz"),
        "no stemming": Analysis(stemmer="none"),
        "no stemming and stop words kept": Analysis(stemmer="none", keep_stopwords=True),
        "text split at white space": Analysis(pretokenized=True),
    },
    "zh": {"bigrams": Analysis("zh"), "single characters": Analysis("zh", granularity="character")},
}
BACKGROUND_DOCUMENTS = 1000
TWINS_APART = 0.01
BETTER_FIT = 0.5


def _unequal_twins(trial: Trial, model: Retrieval) -> str | None:
    """Twins have one length and one count of each query term. Any formula, right or wrong, ties them."""
    twins = apart = 0
    for listing, scored_by, evidence in trial.evidence(Variant(model), 1000):
        distinct = evidence.distinct * scored_by.reads_distinct_terms
        counts = np.column_stack([evidence.tf, evidence.length, distinct, evidence.prior])
        ranges = pd.DataFrame({"low": listing.low, "high": listing.high})
        groups = ranges.groupby(np.unique(counts, axis=0, return_inverse=True)[1].ravel())
        low, high = groups["low"].max(), groups["high"].min()
        twins += int((groups.size() > 1).sum())
        apart += int((low > high + 1e-5 * high.abs()).sum())
    if apart <= TWINS_APART * twins:
        return None
    return (
        f"the run gives unequal scores to {apart:,} of {twins:,} sets of hits whose counts are equal here "
        "(a prior or other feedback terms would do so too)"
    )


def _statistics(terms: list[str], documents: list[Counter[str]], weights: Array) -> Statistics:
    """Of a collection in which each of these documents stands for `weights` others."""
    tf = np.array([[counts.get(term, 0) for term in terms] for counts in documents], float)
    lengths = np.array([counts.total() for counts in documents])
    return Statistics(weights @ tf, weights @ (tf > 0), int(weights @ lengths), int(weights @ (lengths > 0)))


def _better_analyzer(trial: Trial, model: Retrieval) -> str | None:
    """Scores the sample again from the stored text, with statistics from evenly spread documents."""
    index, sampled = trial.index, list(trial.evidence(Variant(model), SAMPLE_DEPTH))
    if None in trial.sample.texts or index.text(sampled[0][0].docnos[0]) is None:
        return None
    step = len(index.counts) // BACKGROUND_DOCUMENTS + 1
    weights = dict.fromkeys(index.counts.docnos(np.arange(0, len(index.counts), step)), step)
    weights |= {docno: 1 for listing, _, _ in sampled for docno in listing.docnos}
    stored = [index.text(docno) or "" for docno in weights]

    def distance(analysis: Analysis) -> float:
        analyzer, residuals = Analyzer(analysis), []
        documents = dict(zip(weights, map(Counter, analyzer.tokens(stored)), strict=True))
        queries = map(Counter, analyzer.tokens(list(map(str, trial.sample.texts))))
        for (listing, scorer, ours), query in zip(sampled, queries, strict=True):
            statistics = _statistics(list(query), list(documents.values()), np.array(list(weights.values())))
            known, hits = statistics.cf > 0, [documents[docno] for docno in listing.docnos]
            length = np.array([max(counts.total(), 1) for counts in hits])
            theirs = replace(
                ours,
                weights=np.array(list(query.values()))[known],
                statistics=statistics.of(known),
                tf=np.array([[counts[term] for term in query] for counts in hits])[:, known],
                length=length,
                stored_length=stored_length(length),
                distinct=np.array(list(map(len, hits))),
            )
            residuals.append(misfit(listing, reference.score(scorer, theirs), trial.run.scored))
        return float(np.linalg.norm(np.concatenate(residuals)))

    others = OTHERS.get(index.analysis.language, {})
    distances = {name: distance(analysis) for name, analysis in others.items() if analysis != index.analysis}
    best = min(distances, key=distances.__getitem__, default=None)
    if best is None or distances[best] >= BETTER_FIT * np.linalg.norm(trial.misfit(Variant(model))):
        return None
    return f"the model fits the run far better with {best}"


def analyzer_signs(trial: Trial, model: Retrieval) -> str | None:
    """Why the analyzer seems to be the cause, if it does."""
    return _better_analyzer(trial, model) or _unequal_twins(trial, model)
