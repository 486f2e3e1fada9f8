"""The same trial on the tokens that other usual tokenisers make of the stored text."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from qlucene.diagnostics.validation.slips import Totals
from qlucene.diagnostics.validation.trial import Trial, Variant
from qlucene.jvm.analyzer import Analyzer
from qlucene.models import Model, Statistics
from qlucene.models.base import Array
from qlucene.models.lucene import stored_length
from qlucene.models.parameters import AUTO
from qlucene.models.queries import Queries
from qlucene.models.reference import Evidence
from qlucene.pipeline.retrieval import Retrieval
from qlucene.settings import Analysis

MOST_TOKENS = 3_000_000
"""Each tokeniser reads the whole collection, so a larger one would take minutes."""

_ANALYZERS = {
    "en": {
        "Porter stems and no stop words": Analysis(),
        "Porter stems and stop words kept": Analysis(keep_stopwords=True),
        "Krovetz stems": Analysis(stemmer="krovetz"),
        "no stemming": Analysis(stemmer="none"),
        "no stemming and stop words kept": Analysis(stemmer="none", keep_stopwords=True),
    },
    "zh": {"bigrams": Analysis("zh"), "single characters": Analysis("zh", granularity="character")},
}
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "text split at white space": str.split,
    "lower-case text split at white space": lambda text: text.lower().split(),
    "lower-case text split at white space, its punctuation deleted": (
        lambda text: text.lower().translate(_PUNCTUATION).split()
    ),
    r"the matches of \w+ in lower-case text": lambda text: re.findall(r"\w+", text.lower()),
    "the matches of [a-z0-9]+ in lower-case text": lambda text: re.findall("[a-z0-9]+", text.lower()),
    "the matches of [a-z]+ in lower-case text": lambda text: re.findall("[a-z]+", text.lower()),
}


@dataclass(frozen=True, kw_only=True)
class Retokenised(Trial):
    """For `reproduces` and `misfit`, which score only the run's hits."""

    documents: dict[str, Counter[str]]
    topics: dict[str, Counter[str]]
    cf: Counter[str]
    df: Counter[str]

    @cached_property
    def totals(self) -> Totals:
        return Totals(len(self.df), self.df.total(), sum(not counts for counts in self.documents.values()))

    def gather(
        self, variant: Variant, queries: Queries, docnos: list[Array]
    ) -> Iterator[tuple[Model, Evidence]]:
        model, tokens = variant.model.model, self.cf.total()
        for qid, wanted in zip(queries, docnos, strict=True):
            query, hits = self.topics[qid], [self.documents[docno] for docno in wanted]
            terms = [term for term in query if term in self.cf or model.keeps_unknown_terms]
            cf, df = (np.array([counts[term] for term in terms]) for counts in (self.cf, self.df))
            statistics = Statistics(cf, df, tokens, len(self.documents) - self.totals.empty)
            weights = np.array([1 if variant.counts_terms_once else query[term] for term in terms], float)
            tf = np.array([[counts.get(term, 0) for term in terms] for counts in hits], float)
            length = np.array([counts.total() for counts in hits], int)
            sizes = length, stored_length(length), np.array(list(map(len, hits)), int)
            tf, prior = tf.reshape(len(hits), len(terms)), model.log_prior(length, statistics)
            yield model, Evidence(np.array(terms), weights, statistics, tf, *sizes, prior)


def obstacle(trial: Trial, model: Retrieval) -> str | None:
    """Why other tokenisers cannot be tried, if they cannot."""
    index, plain = trial.index, model.model
    estimates = AUTO in model.parameters().values() or plain.estimated(lambda: index.counts)[1]
    if model.rm3 or plain.additions or plain.prior_file or estimates:
        return "the model needs more than term counts"
    if None in trial.queries.texts:
        return "the topics are not text"
    if index.counts.tokens > MOST_TOKENS:
        return f"the collection has over {MOST_TOKENS:,} tokens"
    if index.text(trial.run.listings[trial.sample.ids[0]].docnos[0]) is None:
        return "the index stores no text"
    return None


def _tokenised(analysis: Analysis, texts: list[str]) -> Iterator[tuple[str, list[list[str]]]]:
    for name, other in _ANALYZERS.get(analysis.language, {}).items():
        if other != analysis:
            yield name, Analyzer(other).tokens(texts)
    for name, split in _SPLITTERS.items():
        yield name, list(map(split, texts))


def retokenised(trial: Trial) -> Iterator[tuple[str, Trial]]:
    """Each tokeniser's description, and the trial on its tokens."""
    index = trial.index
    docnos = index.counts.docnos(np.arange(len(index.counts))).tolist()
    texts = [text or "" for text in (*trial.queries.texts, *index.text(docnos))]
    for name, tokens in _tokenised(index.analysis, texts):
        of_topics, of_documents = tokens[: len(trial.queries)], tokens[len(trial.queries) :]
        documents = dict(zip(docnos, map(Counter, of_documents), strict=True))
        if cf := Counter(chain.from_iterable(of_documents)):
            yield (
                name,
                Retokenised(
                    *(index, trial.request, trial.run, trial.partial),
                    documents=documents,
                    topics=dict(zip(trial.queries, map(Counter, of_topics), strict=True)),
                    cf=cf,
                    df=Counter(chain.from_iterable(documents.values())),
                ),
            )
