"""The language of a collection that its user has not named: as ir_datasets states it, or by its script."""

import re
from collections.abc import Iterable, Sequence

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.formats.datasets import catalog
from qlucene.settings import HAN, LANGUAGES
from qlucene.storage import StrPath

_UNSPACED = {"ja": "\u3041-\u30ff", "ko": "\uac00-\ud7a3", "th": "\u0e01-\u0e5b", "zh": HAN}
_CYRILLIC, _ARABIC = "\u0400-\u052f", "\u0621-\u064a\u0671-\u06d5"
_ALPHABETS = {
    # A language's script, and the spellings in that script that only other languages have.
    "ru": (_CYRILLIC, "[^а-яё]|ъ[^еёюя]"),
    "uk": (_CYRILLIC, "[^а-щьюяіїєґ]"),
    "ar": (_ARABIC, "[^\u0621-\u064a\u0671]"),
    "fa": (_ARABIC, "[^\u0621-\u064aپچژکگیۀ]"),
    "hi": ("\u0900-\u097f", "ळ"),
    "bn": ("\u0980-\u09ff", "[ৰৱ]"),
    "te": ("\u0c00-\u0c7f", "(?!)"),
}
_STRAY = 0.005
"""The share of a language's letters that quotations and names may take from another."""
_ENGLISH_WORDS = re.compile(r"\b(?:the|of|and|to|is|for|with|that|what|how|are|from)\b")
_OTHER_WORDS = re.compile(
    r"\b(?:der|die|und|das|nicht|ist|ein|eine|mit|le|les|la|de|des|du|une|est|el|los|las|que|del|una|il|di"
    r"|che|em|uma|het|een|van|och|att|og|ikke|nie|jest|yang|dan|untuk|bir|ve|az|egy|ja|ei|na|kwa)\b"
)
_START = 500
"""Characters of each text that are looked at."""


def stated_language(source: StrPath) -> str | None:
    """That of an ir_datasets id, if it has one."""
    stated = catalog.language(name) if (name := catalog.dataset_id(source)) else None
    if stated and stated not in LANGUAGES:
        raise QluceneError(f"{name} is in {stated!r}, for which there is no analyzer; choose a --language")
    return stated


def _mostly_in(script: str, texts: Sequence[str], share: float) -> bool:
    """Whether, in most of the texts, more than this share of the letters are of a script."""
    letters = re.compile(f"[{script}]")
    found = (len(letters.findall(t)) > share * sum(map(str.isalpha, t)) for t in texts if not t.isascii())
    return 2 * sum(found) > len(texts)


def script_language(texts: Iterable[str], are_queries: bool = False) -> str | None:
    """The language that the script of most of the texts settles, if it does.

    A few characters of a script without spaces are words, and enough to tell a query's language.
    """
    starts = [text[:_START].lower() for text in texts if text.strip()]
    for language, script in _UNSPACED.items():
        if _mostly_in(script, starts, 0 if are_queries else 0.1):
            return language
    for language, (script, foreign) in _ALPHABETS.items():
        if _mostly_in(script, starts, 0.5):
            letters = re.sub(f"[^{script}]", "", "".join(starts))
            if len(re.findall(foreign, letters)) <= _STRAY * len(letters):
                return language
    return None


def warn_unless_english(what: str, texts: Iterable[str]) -> None:
    """Speak up where over a tenth of the texts that the English analyzer gets are plainly not English."""

    def is_foreign(text: str) -> bool:
        english, words = len(_ENGLISH_WORDS.findall(text)), text.split()
        accented = sum(any(c.isalpha() and not c.isascii() for c in word) for word in words)
        evidence = accented + len(_OTHER_WORDS.findall(text))
        return evidence > 2 * english and 7 * evidence > len(words)

    starts = [text[:_START].lower() for text in texts if text.strip()]
    foreign = list(filter(is_foreign, starts))
    if 10 * len(foreign) > len(starts):
        log.warning(
            "%s: indexed as English, but %d of %d sampled are plainly not; give --language %s",
            *(what, len(foreign), len(starts), script_language(foreign) or "CODE"),
        )
