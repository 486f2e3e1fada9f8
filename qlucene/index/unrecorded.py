"""The analyzer of an index that qlucene did not build, which Anserini does not record.

Stored text settles it: the right analyzer makes of that text what the index holds. Otherwise the most
frequent terms rule out the analyzers that cannot have made them.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from qlucene.console import examples, log
from qlucene.errors import QluceneError
from qlucene.formats.datasets.prebuilt import cached_language
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.export import frequent_terms
from qlucene.jvm.reader import Reader
from qlucene.settings import HAN, LANGUAGES, STEMMERS, Analysis

_USUAL = (
    *(Analysis(stemmer=stemmer, keep_stopwords=keep) for stemmer in STEMMERS for keep in (False, True)),
    Analysis(language="zh"),
    Analysis(pretokenized=True),
)
_OTHER_LANGUAGES = tuple(Analysis(language) for language in LANGUAGES if language not in ("en", "zh"))
_OTHER_ALPHABETS = tuple(map(Analysis, ("ru", "ar", "fa", "hi", "bn", "te")))
_LATIN_ALPHABET = tuple(
    map(Analysis, ("da", "de", "es", "fi", "fr", "hu", "it", "nl", "no", "pt", "sv", "tr"))
)
_ADVICE = "name its analyzer with --language, --stemmer, --keepStopwords, --stopwords or --pretokenized"

_TERMS = 500
_FEWEST_WORDS = 5  # from which a language can be told
_ENGLISH_SHARE = 0.48
"""Of an index's frequent terms, some 0.7 are English words if it is English; up to 0.4 if it is French."""
# Of Lucene's stop words, those that no usual word stems to: "its" becomes "it", and "one" becomes "on".
_STOP_WORDS = {"the", "of", "and", "to", "in", "for", "with", "that"}
_ENGLISH_WORDS = {"the", "from", "which", "have"}
_PORTER_STEMS = {"onli", "mani", "veri", "howev", "dure", "studi", "theori", "properti", "compani", "famili"}
_HAN = f"[{HAN}]"
_UNTOKENIZED = re.compile(rf"[A-Z]|^[!-/:-@]|[,;:?!)]$|\w-\w|{_HAN}.|.{_HAN}")
# Porter shortens some of its own stems again: "databas", "degre", "experiment", "dimension", "consider".
_RESTEMMED = re.compile(r"([aiouynrplw]s|[^i]es|[^e]e|ment|ion|er)$")
_OTHER_LETTER = re.compile(r"[\u0370-\u1dff\u3040-\u30ff\uac00-\ud7a3]")


def _flags(analysis: Analysis) -> str:
    if analysis.pretokenized:
        return "--pretokenized"
    if analysis.language != "en":
        return f"--language {analysis.language}"
    if analysis.stopwords is not None:
        return f"--stemmer {analysis.stemmer} --stopwords"
    return f"--stemmer {analysis.stemmer}{' --keepStopwords' if analysis.keep_stopwords else ''}"


def _dropped(terms: list[str], analysis: Analysis, fewest: int = 4) -> list[str]:
    """The analyzer's stop words among the ten most frequent terms, if they are many."""
    top = terms[:10]
    dropped = [term for term, tokens in zip(top, Analyzer(analysis).tokens(top), strict=True) if not tokens]
    return dropped if len(dropped) >= fewest else []


def _unstemmed(terms: list[str], stemmer: str) -> list[str]:
    """The words that a stemmer would have changed, if they are too many for it to have run."""
    words = [term for term in terms if term.isascii() and term.isalpha()]
    stems = Analyzer(Analysis(stemmer=stemmer, keep_stopwords=True)).tokens(words)
    changed = [word for word, stem in zip(words, stems, strict=True) if stem != [word]]
    if stemmer == "porter":
        changed = [word for word in changed if not _RESTEMMED.search(word)]
    return changed if len(changed) > max(0.06 * len(words), 1) else []


def _porter_stems(terms: list[str]) -> list[str]:
    stems = [term for term in terms if term in _PORTER_STEMS]
    return stems if len(stems) > 2 else []


def _against_english(terms: list[str], analysis: Analysis) -> list[str]:
    if untokenized := list(filter(_UNTOKENIZED.search, terms)):
        return untokenized
    stop_words = [term for term in terms[:100] if term in _STOP_WORDS]
    if (
        ("the" in stop_words or len(stop_words) > 1)
        and not analysis.keep_stopwords
        and not analysis.stopwords
    ):
        return stop_words
    return [] if analysis.stemmer == "none" else _unstemmed(terms, analysis.stemmer)


def _against_bigrams(terms: list[str]) -> list[str]:
    """Bigrams leave no longer Chinese term, and a character alone only where it has no neighbour."""
    chinese = [term for term in terms if re.match(_HAN, term)]
    if not chinese:
        return [] if any(map(_OTHER_LETTER.match, terms)) else terms  # Korean is split into bigrams too
    others = [term for term in chinese if len(term) != 2]
    return others if 2 * len(others) > len(chinese) or any(len(term) > 2 for term in others) else []


def _against(terms: list[str], analysis: Analysis) -> list[str]:
    """Those of the frequent terms which show that `analysis` did not make them."""
    if analysis.pretokenized:
        return []
    english = analysis.language == "en"
    if (stems := _porter_stems(terms)) and not (english and analysis.stemmer == "porter"):
        return stems
    if english:
        return _against_english(terms, analysis)
    if analysis.language in ("ja", "ko"):  # what they make of a word depends on its sentence
        return []
    return (_against_bigrams(terms) if analysis.language == "zh" else []) or _dropped(terms, analysis)


def _english_share(words: list[str]) -> float:
    """The share that are English words, or their Porter stems.

    The Krovetz stemmer serves as the dictionary: it takes -ment off only where that leaves one of its words.
    """
    stemmer = Analyzer(Analysis(stemmer="krovetz", keep_stopwords=True))
    probes = [f"{form}ment" for word in words for form in (word, f"{word}e")]
    known = [stem != [probe] for probe, stem in zip(probes, stemmer.tokens(probes), strict=True)]
    return sum(map(max, known[::2], known[1::2])) / len(words)


def _is_other_language(terms: list[str]) -> bool:
    """Whether the words are not English, and their language's stop words have been removed."""
    words = [term for term in terms if term.isalpha() and len(term) > 2]
    return (
        len(words) >= _FEWEST_WORDS
        and _ENGLISH_WORDS.isdisjoint(terms[:50])  # further down, they may be from quotations
        and _english_share(words) < _ENGLISH_SHARE
        and not any(_dropped(terms, each, fewest=3) for each in _LATIN_ALPHABET)
    )


def _by_vocabulary(terms: list[str]) -> Analysis | None:
    """The most usual analyzer that the frequent terms allow; None if they leave it open."""
    if 2 * sum(bool(_OTHER_LETTER.match(term)) for term in terms) > len(terms):
        # Stop words that are still there show that their language's analyzer was not used.
        return Analysis() if any(_dropped(terms, each) for each in _OTHER_ALPHABETS) else None
    if 2 * sum(bool(re.match(_HAN, term)) for term in terms) > len(terms):
        candidates: Iterable[Analysis] = (Analysis(), Analysis(language="zh"))
    elif _is_other_language(terms):
        return None
    elif _ENGLISH_WORDS.intersection(terms):
        candidates = (each for each in _USUAL if each.language == "en")
    else:
        candidates = (Analysis(),)
    return next((each for each in candidates if not _against(terms, each)), None)


def _by_text(reader: Reader, candidates: Iterable[Analysis]) -> Analysis | None:
    for analysis in candidates if reader.sample_texts else ():
        with suppress(QluceneError):  # not every Java can run every analyzer
            if reader.reproduces(Analyzer(analysis)):
                return analysis
    return None


def _unconfirmed(reader: Reader, terms: list[str], given: Analysis | None) -> Analysis:
    """The analyzer of an index that has no stored text to confirm one."""
    path, assumed = reader.shards[0].path, given or Analysis()
    found = (None if _against(terms, given) else given) if given else _by_vocabulary(terms)
    if found is None:
        shown = examples(_against(terms, assumed) or terms)
        raise QluceneError(
            f"{path} does not record its analyzer, and its terms ({shown}) do not fit {_flags(assumed)}; "
            f"{_ADVICE}"
        )
    if not given and found == assumed:
        english = _ENGLISH_WORDS.intersection(terms)
        (log.info if english else log.warning)(
            "%s does not record its analyzer, so the English default is assumed%s; if that is wrong, %s",
            *(path, "" if english else ", though its terms do not show it", _ADVICE),
        )
    return found


def unrecorded_analysis(reader: Reader, given: Analysis | None) -> Analysis:
    """`given`, or the analyzer that the index shows to be its own. A plain mismatch is refused."""
    path = reader.shards[0].path
    published = Analysis(language) if (language := cached_language(path)) else None
    assumed = given or published or Analysis()
    # Queries that the user has analysed fit any index, and of text that their tools rewrote we cannot tell.
    if assumed.pretokenized or assumed.rewrites:
        return assumed
    found = _by_text(reader, dict.fromkeys([assumed, published or assumed, *_USUAL])) or published
    if found is None:
        terms = frequent_terms(reader)[:_TERMS]
        languages = () if _porter_stems(terms) else _OTHER_LANGUAGES
        found = _by_text(reader, languages) or _unconfirmed(reader, terms, given)
    if given and found != given:
        raise QluceneError(f"{path} was not indexed with {_flags(given)}: its content fits {_flags(found)}")
    if found != assumed:
        log.warning(
            "%s does not record its analyzer; its content fits %s, so that is used", path, _flags(found)
        )
    return found
