"""Lists of words, and of documents with weights."""

import math
import re

from qlucene.errors import QluceneError
from qlucene.formats.columns import TextTable
from qlucene.formats.fields import Repeats, as_id, as_number
from qlucene.formats.files import open_input
from qlucene.settings import Reading
from qlucene.storage import StrPath


def read_words(path: StrPath, reading: Reading = Reading()) -> tuple[str, ...]:
    """Stop words or a user dictionary: a word on each line.

    Comments (`# ...`, and Snowball's `| ...`) are left out, and so are the frequency and the part of speech
    that follow a word in jieba's dictionaries.
    """
    words = []
    with open_input(path, reading, "list") as file:
        for line, text in file.lines():
            word, *rest = re.split(r"(?:^|\s)(?:\||#\s)|^#\S", text.strip(), maxsplit=1)[0].split() or [""]
            tagged = r"(\d+ )?[a-z]{1,4}|\d+" if not word.isascii() else r"\d+( [a-z]{1,4})?"
            if rest and not re.fullmatch(tagged, " ".join(rest)):
                raise file.error(line, f"expected one word on each line, but found {text!r:.60}")
            words.append(word)
    return tuple(dict.fromkeys(filter(None, words)))


def read_weights(path: StrPath, reading: Reading = Reading()) -> dict[str, float]:
    """Document priors: an id and a weight on each line, under an optional header."""
    weights: dict[str, float] = {}
    repeats = Repeats("document id", reading.keep_first)
    with open_input(path, reading, "list") as file:
        for number, (line, cells) in enumerate(TextTable(file).all_rows()):
            if len(cells) != 2:
                raise file.error(line, f"expected an id and a weight, but found {' '.join(cells)!r:.60}")
            weight = as_number(cells[1])
            if number == 0 and not re.search(r"(?i)\d| [+-]?(nan|inf(inity)?)$", " ".join(cells)):
                continue
            if not 0 <= weight < math.inf:
                raise file.error(line, f"the weight is {cells[1]!r:.40}; give a finite number, 0 or more")
            if (docno := as_id(cells[0], file, line)) in weights:
                repeats.add(docno, file, line)
            else:
                weights[docno] = weight
    if not weights:
        raise QluceneError(f"{path} holds no weights")
    repeats.report()
    return weights
