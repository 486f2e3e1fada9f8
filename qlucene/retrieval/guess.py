"""The analyzer of an index that qlucene did not build, which Anserini does not record."""

import re
from collections.abc import Iterator

import numpy as np

from qlucene.console import examples, log
from qlucene.errors import QluceneError
from qlucene.lucene.analyzer import Analyzer
from qlucene.lucene.export import frequent_terms
from qlucene.lucene.reader import Reader
from qlucene.settings import LANGUAGES, STEMMERS, Analysis

_HAN_PAIR = re.compile(r"[\u3400-\u9fff]{2}")
_SAMPLE = 30
_ADVICE = "name its analyzer with --language, --stemmer, --keepStopwords, --stopwords or --pretokenized"


def _flags(analysis: Analysis) -> str:
    if analysis.pretokenized:
        return "--pretokenized"
    if analysis.language != "en":
        return f"--language {analysis.language}"
    return f"--stemmer {analysis.stemmer}" + " --keepStopwords" * analysis.keep_stopwords


def _usual_analyses() -> Iterator[Analysis]:
    yield from (
        Analysis(stemmer=stemmer, keep_stopwords=keep) for stemmer in STEMMERS for keep in (False, True)
    )
    yield from (Analysis(language="zh"), Analysis(pretokenized=True))
    yield from (Analysis(language=language) for language in LANGUAGES if language not in ("en", "zh"))


def _reproduces(reader: Reader, analysis: Analysis) -> bool | None:
    """Whether the analyzer makes of some stored documents what the index holds; None without stored text."""
    documents = np.unique(np.linspace(0, reader.java.maxDoc() - 1, _SAMPLE).astype(int)).tolist()
    counts = reader.reanalysed(documents, Analyzer(analysis))
    return None if counts is None else reader.agrees(documents, counts)


def _unreachable(terms: list[str], analysis: Analysis) -> list[str]:
    """The terms that do not come through the analyzer unchanged, if they are too many for it to have made.

    Stemming a stem changes about one term in twenty; stemming a word changes one in three or more.
    """
    changed = [
        term for term, tokens in zip(terms, Analyzer(analysis).tokens(terms), strict=True) if tokens != [term]
    ]
    english = analysis.language == "en" and not analysis.pretokenized
    if english and len(foreign := [term for term in terms if not term.isascii()]) > 0.3 * len(terms):
        return foreign
    if english and (dropped := [term for term in changed if term in ("the", "of", "and")]):
        return dropped
    return changed if len(changed) > max((0.15 if english else 0.4) * len(terms), 1) else []


def unrecorded_analysis(reader: Reader, given: Analysis | None) -> Analysis:
    """`given`, or the analyzer that the index shows to be its own. A plain mismatch is refused."""
    assumed, path = given or Analysis(), reader.shards[0].path
    if assumed.simplify or assumed.granularity not in (None, "bigram"):
        return assumed  # the user's own tools rewrote the text, and we cannot tell how
    fits = _reproduces(reader, assumed)
    if fits:
        return assumed
    better = (
        next((each for each in _usual_analyses() if _reproduces(reader, each)), None)
        if fits is False
        else None
    )
    frequent = frequent_terms(reader)
    terms = frequent[:300]
    if better is None and sum(map(bool, map(_HAN_PAIR.fullmatch, terms))) > 0.5 * len(terms):
        better = Analysis(language="zh")
    if better is not None and given is None:
        log.warning(
            "%s does not record its analyzer; its content fits %s, so that is used", path, _flags(better)
        )
        return better
    if assumed.pretokenized:
        return assumed  # queries that the user has analysed fit any index
    if better is not None and better != assumed:
        raise QluceneError(
            f"{path} was not indexed with {_flags(assumed)}: its content fits {_flags(better)}"
        )
    if lost := _unreachable(terms, assumed):
        raise QluceneError(
            f"{path} does not record its analyzer, and queries analysed with {_flags(assumed)} would miss "
            f"frequent terms of it ({examples(lost)}); {_ADVICE}"
        )
    if given is None:
        report = log.warning if fits is False or not {"from", "which", "have"} & set(frequent) else log.info
        report(
            "%s does not record its analyzer; Anserini's English default is assumed. If that is wrong, %s",
            path,
            _ADVICE,
        )
    return assumed
