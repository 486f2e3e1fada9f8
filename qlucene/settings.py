"""The choices that shape an index: how documents are read, analysed and stored."""

import re
from dataclasses import dataclass, field, fields
from typing import Self

from qlucene.errors import QluceneError, require_choice

LANGUAGES = (
    *("en", "zh", "ar", "bn", "da", "de", "es", "fa", "fi", "fr", "ha", "hi", "hu", "id", "it"),
    *("ja", "ko", "nl", "no", "pl", "pt", "ru", "so", "sv", "sw", "te", "th", "tr", "uk", "yo"),
)
STEMMERS = ("porter", "krovetz", "none")
GRANULARITIES = ("bigram", "character", "word", "subword")
HAN = "\u3400-\u9fff"
"""The usual Chinese characters, as a range for a regular expression."""
JOINED_TEXT = "contents"
"""The field that every index has, and that a model searches unless it has `+fields`."""
FIELD_NAME = r"\w[\w.-]*"
_RESERVED_FIELDS = ("id", "raw", "original")


@dataclass(frozen=True)
class Reading:
    """How to read a user's files. The defaults let the content decide."""

    encoding: str = "utf-8"
    format: str | None = None
    """The layout of the documents, where their content leaves it open."""
    id_field: str | None = None
    text_fields: tuple[str, ...] = ()
    keep_first: bool = False
    """Keep the first of a repeated id, where the default is an error."""
    topics_encoding: str | None = None
    qrels_encoding: str | None = None
    run_encoding: str | None = None
    list_encoding: str | None = None
    """Of word lists, folds and priors. Like the three above, it is `encoding` unless given."""
    qrels_columns: str | None = None
    run_columns: str | None = None
    """The names of a file's columns in order, with `-` for one to skip: `-,qid,docno,score`."""

    def __post_init__(self) -> None:
        for key, encoding in vars(self).items():
            if key.endswith("encoding") and encoding is not None:
                try:
                    "".encode(encoding)
                except (LookupError, ValueError) as error:
                    flag = key.replace("_", "-")
                    raise QluceneError(
                        f"unknown --{flag} {encoding!r}; try utf-8, gb18030 or cp1252"
                    ) from error


@dataclass(frozen=True)
class Analysis:
    """How text becomes terms. An index records this, and its queries follow it."""

    language: str = "en"
    stemmer: str = "porter"
    keep_stopwords: bool = False
    stopwords: tuple[str, ...] | None = None
    """The words that replace Lucene's English list."""
    pretokenized: bool = False
    """Split at white space and do nothing else."""
    granularity: str | None = None
    """The unit of Chinese text (bigram by default); `subword` serves any language."""
    user_words: tuple[str, ...] = ()
    """Words that the `word` segmenter keeps whole."""
    tokenizer: str | None = None
    """For `subword`: a Hugging Face model name, its folder or its tokenizer.json."""
    simplify: bool = False
    """Fold Traditional Chinese characters to Simplified."""

    def __new__(cls, *positional: object, **keywords: object) -> Self:
        self = super().__new__(cls)
        names = [each.name for each in fields(cls)][: len(positional)]
        vars(self)["named"] = frozenset([*names, *keywords])
        return self

    def is_named(self, key: str) -> bool:
        """Whether a setting was asked for, be it at its default value."""
        return key in vars(self)["named"]

    @property
    def is_english(self) -> bool:
        """Whether the English analyzer does the work."""
        return self.language == "en" and not self.pretokenized and self.granularity is None

    @property
    def leaves_language_open(self) -> bool:
        """Whether English is only the default, which nothing that was asked for implies."""
        return self == Analysis() and not (self.is_named("language") or self.is_named("stemmer"))

    def refuse_unused_stemmer(self) -> None:
        """For what a user asks. An index's record names a stemmer even where there is none."""
        if self.is_named("stemmer") and self.stemmer != "none" and not self.is_english:
            raise QluceneError(f"--stemmer {self.stemmer} applies only to the English analyzer")

    @property
    def segments(self) -> bool:
        """Whether the units are other than those of Lucene's analyzer for the language."""
        return self.granularity not in (None, "bigram")

    @property
    def rewrites(self) -> bool:
        """Whether text is rewritten before Lucene's analyzer gets it."""
        return self.simplify or self.segments

    def __post_init__(self) -> None:
        require_choice("language", self.language, LANGUAGES)
        require_choice("stemmer", self.stemmer, STEMMERS)
        if self.granularity is None and not self.pretokenized:
            implied = "subword" if self.tokenizer else "bigram" if self.language == "zh" else None
            object.__setattr__(self, "granularity", implied)
        if self.granularity is not None:
            require_choice("granularity", self.granularity, GRANULARITIES)
        english_options = self.stemmer != "porter" or self.keep_stopwords or self.stopwords is not None
        conflicts = {
            "--stemmer, --stopwords and --keepStopwords apply only to the English analyzer": (
                english_options and not (self.is_english or (self.pretokenized and self.stopwords is None))
            ),
            "--stopwords and --keepStopwords exclude each other": (
                self.keep_stopwords and self.stopwords is not None
            ),
            "--pretokenized leaves text as it is, so it takes no --granularity or --simplify": (
                self.pretokenized and (self.granularity is not None or self.simplify)
            ),
            f"--granularity {self.granularity} needs --language zh": (
                self.granularity not in (None, "subword") and self.language != "zh"
            ),
            "--simplify needs --language zh": self.simplify and self.language != "zh",
            "--user-dictionary needs --granularity word": bool(self.user_words)
            and self.granularity != "word",
            "--granularity subword and --tokenizer NAME go together": (
                (self.granularity == "subword") != bool(self.tokenizer)
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise QluceneError(message)


@dataclass(frozen=True)
class IndexOptions:
    """Everything that decides what an index holds."""

    analysis: Analysis = field(default_factory=Analysis)
    reading: Reading = field(default_factory=Reading)
    collection: str | None = None
    """An Anserini collection class that reads the input in place of qlucene's readers."""
    generator: str = "DefaultLuceneDocumentGenerator"
    store_text: bool = True
    store_raw: bool = False
    store_contents: bool = False
    store_docvectors: bool = False
    store_positions: bool = False
    optimize: bool = False
    shards: int = 1
    fields: tuple[str, ...] = ()
    """Keys of the documents that are also indexed apart, for `+fields`."""

    def __post_init__(self) -> None:
        named = [self.fields] if isinstance(self.fields, str) else list(self.fields)
        for name in named:
            if not re.fullmatch(FIELD_NAME, name):
                raise QluceneError(
                    f"--field takes one name of letters, digits and _.- at a time, not {name!r}; "
                    "`doc_title` also finds the key `Doc Title`"
                )
            if name.lower() in _RESERVED_FIELDS:
                raise QluceneError(f"an index uses the name {name!r} itself, so no --field can have it")
        # A model string names them in lower case.
        by_key = {name.lower(): name for name in reversed(named) if name.lower() != JOINED_TEXT}
        object.__setattr__(self, "fields", tuple(sorted(by_key.values())))
