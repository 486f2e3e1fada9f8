"""Run files: TREC's six columns and MS MARCO's three."""

import csv
import gzip
import io
import os
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import TextIO

import numpy as np
import orjson
import pandas as pd

from qlucene.console import counted
from qlucene.errors import QluceneError, require_choice
from qlucene.formats.fields import Repeats
from qlucene.formats.files import File, one_file
from qlucene.settings import Reading
from qlucene.storage import StrPath, whole_file

FORMATS = ("trec", "msmarco")
_LAYOUTS = {6: (0, 2, 4), 5: (0, 2, 4), 3: (0, 1, 2)}  # the topic, the document, and the score or rank
_EXPECTED = "'topic Q0 document rank score tag' or 'topic document rank'"
_SUBNORMALS = 2**23 - 1
_LARGEST = int(np.finfo(np.float32).max.view(np.int32)) - _SUBNORMALS


def read_run(path: StrPath, reading: Reading = Reading()) -> pd.DataFrame:
    """A run in trec_eval's order: by float32 score, then by descending document id, whatever its ranks say.

    `attrs` has the `tag`, and the `decimals` to which scores were written. An MS MARCO run has neither, and
    its scores are its ranks, negated.
    """
    with one_file(path, reading.encoding) as file:
        rows = [(line, text.split()) for line, text in enumerate(file.head.split("\n", 5000)[:5000], 1)]
        rows = [(line, cells) for line, cells in rows if cells and not cells[0].startswith("#")]
        if len(rows) > 1 and not re.search(r"\d", "".join(rows[0][1][2:5])):
            del rows[0]  # a header
        if not rows:
            raise QluceneError(f"{file.name} holds no results")
        start, first = rows[0]
        if len(first) not in _LAYOUTS:
            hint = "; this looks like qrels" if len(first) == 4 else ""
            raise file.error(start, f"expected {_EXPECTED}, but found {counted(len(first), 'column')}{hint}")
        lines, qids, docnos, scores = _columns(file, start, len(first))
    topics, topic_ids = pd.factorize(qids)
    documents, document_ids = pd.factorize(docnos)
    if len(first) == 3:
        scores = -_checked_ranks(file, lines, topics, scores)
    pairs = topics * len(document_ids) + documents
    if not np.diff(np.sort(pairs)).all():
        repeated = pd.Series(pairs).duplicated().to_numpy()
        repeats = Repeats("result", reading.keep_first)
        for row in np.flatnonzero(repeated):
            repeats.add(f"{qids[row]} {docnos[row]}", file, lines[row])
        repeats.report()
        topics, docnos, scores = topics[~repeated], docnos[~repeated], scores[~repeated]
    order = _trec_eval_order(topics, docnos, scores)
    topics = topics[order]
    run = pd.DataFrame(
        {
            "qid": pd.Series(np.asarray(topic_ids, dtype=object)[topics], dtype=object, copy=False),
            "docno": pd.Series(docnos[order], dtype=object, copy=False),
            "score": scores[order],
            "rank": np.arange(len(topics)) - np.searchsorted(topics, np.arange(len(topic_ids)))[topics],
        },
        copy=False,
    )
    written = [cells[4] for _, cells in rows if len(cells) > 4]
    run.attrs = {"tag": first[5] if len(first) == 6 else None, "decimals": _decimals(written)}
    return run


def _columns(file: File, start: int, width: int) -> list[np.ndarray]:
    """The line, topic, document and score of each result. Pandas parses the blocks in which all is regular."""
    topic, document, score = _LAYOUTS[width]
    pieces = []
    for first, text in _whole_lines(file, start):
        try:
            kinds = dict.fromkeys(range(width), "category") | {topic: object, document: object, score: float}
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+",
                header=None,
                dtype=kinds,
                na_filter=False,
                low_memory=False,
                quoting=csv.QUOTE_NONE,
                skip_blank_lines=False,
                float_precision="round_trip",
            )
            regular = frame.shape[1] == width and "\0" not in text and not frame[score].isna().any()
            regular = regular and (width < 6 or "" not in frame[5].cat.categories)
        except ValueError:
            regular = False
        if regular:
            frame.index += first
        else:
            frame = _line_by_line(file, first, text, width)
        pieces.append([frame.index.to_numpy(), *(frame[column].to_numpy() for column in _LAYOUTS[width])])
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def _whole_lines(file: File, start: int) -> Iterator[tuple[int, str]]:
    """The text from line `start` on, in large pieces that end with a line, each with its first line."""
    blocks = file.blocks()
    text = next(blocks).split("\n", start - 1)[-1]
    for block in blocks:
        text += block
        if len(text) > 1 << 23 and "\n" in block:
            whole, _, text = text.rpartition("\n")
            yield start, whole
            start += whole.count("\n") + 1
        file.check_size(start, len(text))
    yield start, text.rstrip()


def _line_by_line(file: File, first: int, text: str, width: int) -> pd.DataFrame:
    topic, document, score = _LAYOUTS[width]
    rows = {}
    for line, row in enumerate(text.split("\n"), first):
        if not (cells := row.split()) or cells[0].startswith("#"):
            continue
        if len(cells) != width or "\0" in row:
            raise file.error(
                line, f"expected {width} columns of text, as in the first row, but found {row!r:.80}"
            )
        try:
            number = float(cells[score])
        except ValueError:
            number = np.nan
        if number != number:
            raise file.error(
                line, f"the {'rank' if width == 3 else 'score'} {cells[score]!r:.40} is not a number"
            )
        rows[line] = cells[topic], cells[document], number
    frame = pd.DataFrame(
        list(rows.values()), np.array(list(rows), int), [topic, document, score], dtype=object
    )
    return frame.astype({score: float})


def _checked_ranks(file: File, lines: np.ndarray, topics: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Refuse a third column that holds scores or grades, which would order the run backwards."""
    wrong = (ranks < 0) | (ranks != np.floor(ranks)) | (ranks > 2**24)
    if not wrong.any():
        wrong = pd.Series(topics * 2**25 + ranks.astype(np.int64)).duplicated().to_numpy()
    if wrong.any():
        problem = "the third of three columns must be a rank, a whole number that a topic has once"
        raise file.error(
            lines[wrong.argmax()], f"{problem}; write scores as 'topic Q0 document rank score tag'"
        )
    return ranks


def _trec_eval_order(topics: np.ndarray, docnos: np.ndarray, scores: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    keys = topics * 2**33 - np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    order = np.argsort(keys, kind="stable")
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    rows = order[tied]
    order[tied] = rows[np.lexsort((-pd.factorize(docnos[rows], sort=True)[0], keys[rows]))]
    return order


def _decimals(scores: list[str]) -> int | None:
    exponents = []
    for score in scores:
        try:
            exponents.append(Decimal(score).as_tuple().exponent)
        except InvalidOperation:  # the sample may end in the middle of a number
            continue
    return max((max(-each, 0) for each in exponents if isinstance(each, int)), default=0) if scores else None


def write_run(run: pd.DataFrame, target: StrPath | TextIO, tag: str, format: str = "trec") -> None:
    """Write a run, whole or not at all, so that trec_eval ranks it as `rank` does. `.gz` compresses it."""
    require_choice("run format", format, FORMATS)
    topics, topic_ids = pd.factorize(run["qid"])
    ranks = run["rank"].to_numpy()
    if (np.diff(topics) < 0).any() or ((np.diff(ranks) < 0) & (np.diff(topics) == 0)).any():
        order = np.lexsort((ranks, topics))
        run, topics = run.iloc[order], topics[order]
    qids, docnos = list(map(str, topic_ids)), run["docno"].to_numpy(dtype=object)
    _check_ids("topic", qids)
    _check_ids("document", docnos.tolist())
    scores = run["score"].to_numpy(dtype=float)
    if np.isnan(scores).any():
        raise QluceneError(f"the run has no score for document {docnos[np.isnan(scores).argmax()]!r}")
    bounds = np.searchsorted(topics, np.arange(len(qids) + 1))
    texts = _texts(qids, bounds, docnos, scores, "_".join(tag.split()) or "qlucene", format)
    if not isinstance(target, str | os.PathLike):
        target.writelines(texts)
        return
    with whole_file(target) as draft, draft.open("wb") as file:
        if os.fspath(target).endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                packed.writelines(map(str.encode, texts))
        else:
            file.writelines(map(str.encode, texts))


def _check_ids(what: str, ids: list[str]) -> None:
    def fits(text: str) -> bool:
        return text.split(None, 1) == [text] and "\0" not in text

    if ids and not (all(ids) and fits("".join(ids))):
        name = next(name for name in ids if not fits(name))
        raise QluceneError(
            f"a run file cannot hold the {what} id {name!r}, since white space parts its columns; "
            "rename such ids, or evaluate with `qlucene compare`, which needs no run file"
        )


def _texts(
    qids: list[str], bounds: np.ndarray, docnos: np.ndarray, scores: np.ndarray, tag: str, format: str
) -> Iterator[str]:
    """The lines of each topic."""
    trec = format == "trec"
    ranks = [f" {rank} " if trec else f"\t{rank}" for rank in range(1, np.diff(bounds).max(initial=0) + 1)]
    for qid, (start, end) in zip(qids, pairwise(bounds), strict=True):
        cells = [f"{qid} Q0 " if trec else f"{qid}\t", "", "", "", f" {tag}\n" if trec else "\n"] * (
            end - start
        )
        cells[1::5] = docnos[start:end].tolist()
        cells[2::5] = ranks[: end - start]
        if trec:
            written = orjson.dumps(_descending(scores[start:end]), option=orjson.OPT_SERIALIZE_NUMPY)
            cells[3::5] = written[1:-1].decode().split(",")
        yield "".join(cells)


def _descending(scores: np.ndarray) -> np.ndarray:
    """The scores, each lowered by the fewest float32 steps that put it below the one before it.

    Steps are counted among normal, finite numbers, which every reader of runs tells apart.
    """
    with np.errstate(over="ignore"):
        bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    true = np.sign(bits) * np.maximum((bits & 0x7FFFFFFF) - _SUBNORMALS, 0)
    at = np.arange(len(scores))
    steps = np.minimum.accumulate(np.clip(true, at[::-1] - _LARGEST, _LARGEST) + at) - at
    nudged = np.sign(steps) * (np.abs(steps) + _SUBNORMALS).astype(np.int32).view(np.float32)
    return np.where(steps == true, scores, nudged)
