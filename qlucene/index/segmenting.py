"""The part of analysis that Lucene lacks: script folding, Chinese words and subwords.

Documents and queries are rewritten alike before Lucene's analyzer sees them.
"""

import json
import unicodedata
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

from qlucene.errors import QluceneError, optional_module
from qlucene.settings import Analysis
from qlucene.storage import note_input

Rewrite = Callable[[str], str]


def fetch_tokenizer(name: str) -> str:
    """The JSON of a Hugging Face tokenizer, from a file, a folder or the hub."""
    tokenizer = optional_module("tokenizers", "subword").Tokenizer
    file = Path(name) / "tokenizer.json" if Path(name).is_dir() else Path(name)
    try:
        if not file.is_file():
            file = Path(optional_module("huggingface_hub", "subword").hf_hub_download(name, "tokenizer.json"))
        tokenizer.from_file(str(file))
    except Exception as error:  # the libraries raise plain Exception, and each hub failure its own
        raise QluceneError(
            f"cannot load the tokenizer {name!r}: {str(error).strip().splitlines()[0]}"
        ) from error
    note_input(file)
    return file.read_text(encoding="utf-8")


def _has_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def _words(user_words: list[str]) -> Rewrite:
    segmenter = optional_module("rjieba", "chinese").Jieba()
    for word in user_words:
        segmenter.add_word(word, None, None)
    whole = set(user_words)

    def split(text: str) -> str:
        """A compound comes with the words within it, so that 检索 finds 信息检索."""
        parts = ([word] if word in whole else segmenter.cut_for_search(word) for word in segmenter.cut(text))
        return " ".join(filter(_has_word, chain.from_iterable(parts)))

    return split


def _subwords(definition: str) -> Rewrite:
    whole = json.loads(definition) | {"truncation": None, "padding": None}  # or long documents would be cut
    tokenizer = optional_module("tokenizers", "subword").Tokenizer.from_str(json.dumps(whole))
    special = {token["content"] for token in whole["added_tokens"] if token["special"]}  # such as [UNK]

    def split(text: str) -> str:
        tokens = tokenizer.encode(text, add_special_tokens=False).tokens
        return " ".join(token for token in tokens if token not in special and _has_word(token))

    return split


def rewriter(analysis: Analysis, tokenizer: str | None) -> Rewrite | None:
    """None where Lucene does everything. `tokenizer` is what `fetch_tokenizer` gave, for subwords."""
    if not analysis.rewrites:
        return None
    steps: list[Rewrite] = []
    if analysis.segments:  # the bigram analyzer folds width and case itself
        steps += [partial(unicodedata.normalize, "NFKC"), str.lower]
    if analysis.simplify:
        steps.append(optional_module("opencc", "chinese").OpenCC("t2s").convert)

    def rewrite(text: str) -> str:
        text = text.encode(errors="replace").decode().replace("\0", " ")
        for step in steps:
            text = step(text)
        return text

    if analysis.granularity == "word":
        steps.append(_words([rewrite(word) for word in analysis.user_words]))
    if tokenizer is not None:
        steps.append(_subwords(tokenizer))
    return rewrite
