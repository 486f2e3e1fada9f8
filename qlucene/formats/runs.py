"""Run files: TREC's six columns and MS MARCO's three."""

import gzip
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby, pairwise
from typing import NamedTuple, TextIO

import numpy as np
import orjson
import pandas as pd

from qlucene.console import counted
from qlucene.errors import QluceneError, require_choice
from qlucene.formats.delimited import COMMENT
from qlucene.formats.fields import DOCUMENT_IDS, TOPIC_IDS, Repeats, as_number, find_keys
from qlucene.formats.files import File, one_file
from qlucene.run import Table, as_run
from qlucene.settings import Reading
from qlucene.storage import StrPath, whole_file

FORMATS = ("trec", "msmarco", "jsonl")
_EXPECTED = "'topic Q0 document rank score tag' or 'topic document rank'"
_SUBNORMALS = 2**23 - 1
_LARGEST = int(np.finfo(np.float32).max.view(np.int32)) - _SUBNORMALS


class _Layout(NamedTuple):
    width: int
    topic: int
    document: int
    value: int
    scored: bool = True
    """Whether the value is a score; else it is a rank."""


_LAYOUTS = {6: _Layout(6, 0, 2, 4), 5: _Layout(5, 0, 2, 4), 3: _Layout(3, 0, 1, 2, scored=False)}
_RANK = 3  # of six columns


def load_run(source: Table | StrPath, reading: Reading = Reading(), name: str = "the run") -> pd.DataFrame:
    """A valid run, from a file or from anything that `as_run` takes."""
    if isinstance(source, str | os.PathLike):
        return read_run(source, reading)
    return as_run(source, name, reading.keep_first)


def read_run(path: StrPath, reading: Reading = Reading(), stated_ranks: bool = False) -> pd.DataFrame:
    """A run in trec_eval's order: by float32 score, then by descending document id, whatever its ranks say.

    `attrs` has the `tag`, and the `decimals` to which scores were written. An MS MARCO run has neither, and
    its scores are its ranks, negated. With `stated_ranks`, `rank` is a six-column run's own, as written.
    """
    with one_file(path, reading.encoding) as file:
        start, layout, sample = _layout(file)
        qids: dict[str, int] = {}
        more = [_RANK] if stated_ranks and layout == _LAYOUTS[6] else []
        pieces = [_columns(file, first, text, layout, qids, more) for first, text in file.pieces(start)]
    lines, topics, docnos, scores, *stated = map(np.concatenate, zip(*pieces, strict=True))
    if not layout.scored:
        scores = -_checked_ranks(file, lines, topics, scores)
    order = _trec_eval_order(topics, docnos, scores)
    ranked = docnos[order]
    bounds = np.searchsorted(topics[order], np.arange(len(qids) + 1))
    if any(len(set(ranked[a:b].tolist())) < b - a for a, b in pairwise(bounds)):
        repeated = pd.DataFrame({"topic": topics, "docno": docnos}).duplicated().to_numpy()
        repeats, names = Repeats("result", reading.keep_first), list(qids)
        for row in np.flatnonzero(repeated):
            repeats.add(f"{names[topics[row]]} {docnos[row]}", file, lines[row])
        repeats.report()
        order = order[~repeated[order]]
        ranked = docnos[order]
    topics = topics[order]
    columns = {
        "qid": pd.Series(np.array(list(qids), dtype=object)[topics], dtype=object, copy=False),
        "docno": pd.Series(ranked, dtype=object, copy=False),
        "score": scores[order],
        "rank": np.arange(len(topics)) - np.searchsorted(topics, np.arange(len(qids)))[topics],
    }
    if stated:
        columns["rank"] = np.nan_to_num(stated[0][order])
    run = pd.DataFrame(columns, copy=False)
    run.attrs["tag"] = sample[0][5] if layout == _LAYOUTS[6] else None
    run.attrs["decimals"] = max(_decimals(row[layout.value]) for row in sample) if layout.scored else None
    return run


def _cells(text: str, first: int) -> dict[int, list[str]]:
    """The cells of each line that is neither blank nor a comment."""
    rows = enumerate(map(str.split, text.split("\n")), first)
    return {line: cells for line, cells in rows if cells and not COMMENT(cells[0])}


def _layout(file: File) -> tuple[int, _Layout, list[list[str]]]:
    """The line of the first result, the layout of the columns, and the rows at the start of the file."""
    rows = list(_cells(file.head, 1).items())
    layout = None
    if rows and len(header := rows[0][1]) > 2 and not re.search(r"\d|inf$", header[0] + "".join(header[2:5])):
        del rows[0]
        named = [
            find_keys(header, names) for names in (TOPIC_IDS, ("docno", *DOCUMENT_IDS), ("score", "rank"))
        ]
        if all(named):
            topic, document, value = (header.index(keys[0]) for keys in named)
            layout = _Layout(len(header), topic, document, value, bool(find_keys(header, ["score"])))
    if not rows:
        raise QluceneError(f"{file.name} holds no results")
    line, first = rows[0]
    if not (layout := layout or _LAYOUTS.get(len(first))):
        hint = "; this looks like qrels" if len(first) == 4 else ""
        raise file.error(line, f"expected {_EXPECTED}, but found {counted(len(first), 'column')}{hint}")
    return line, layout, [cells for _, cells in rows[:2000] if len(cells) == layout.width]


def _columns(
    file: File, first: int, text: str, layout: _Layout, qids: dict[str, int], more: list[int]
) -> tuple[np.ndarray, ...]:
    """The line, topic, document and score of each result in `text`, then its numbers in the columns `more`.

    Topics are numbered in `qids`.
    """
    if "\0" in text:
        raise file.error(first + text.count("\n", 0, text.index("\0")), "a run cannot hold a NUL character")
    width = layout.width
    # One split serves all the lines if a marker put at each line end falls after every `width` cells.
    cells, count, step = (text + "\n").replace("\n", " \0 ").split(), text.count("\n") + 1, width + 1
    lines = np.arange(first, first + count)
    if cells[width::step] != ["\0"] * count or "\n#" in f"\n{text}":
        rows = _cells(text, first)
        for line, row in rows.items():
            if len(row) != width:
                raise file.error(line, f"found {counted(len(row), 'column')}, but the first row has {width}")
        cells, step, lines = list(chain.from_iterable(rows.values())), width, np.array(list(rows), dtype=int)
    topics, docnos, numbers = (
        cells[column::step] for column in (layout.topic, layout.document, layout.value)
    )
    scores = _numbers(numbers)
    if (wrong := np.isnan(scores)).any():
        what = "score" if layout.scored else "rank"
        raise file.error(lines[wrong.argmax()], f"the {what} {numbers[wrong.argmax()]!r:.40} is not a number")
    spans = [(qids.setdefault(qid, len(qids)), len(list(same))) for qid, same in groupby(topics)]
    codes, lengths = np.array(spans, dtype=int).reshape(-1, 2).T
    others = (_numbers(cells[column::step]) for column in more)
    return lines, codes.repeat(lengths), np.array(docnos, dtype=object), scores, *others


def _numbers(cells: list[str]) -> np.ndarray:
    """NaN for what is no number. Read as one JSON array, plain numbers take a quarter of the time."""
    listed = ",".join(cells).encode()
    if not listed.translate(None, b"0123456789.eE+-,"):
        with suppress(orjson.JSONDecodeError):
            if len(numbers := orjson.loads(b"[%b]" % listed)) == len(cells):
                return np.array(numbers, dtype=float)
    return np.array([as_number(cell) for cell in cells], dtype=float)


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


def _decimals(score: str) -> int:
    """The decimal places of a written number: 4 for `1.5000` and for `1.5e-3`."""
    found = re.search(r"(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$", score[-400:], re.IGNORECASE)
    return max(len(found[1] or "") - int(found[2] or 0), 0) if found else 0


def write_run(run: Table, target: StrPath | TextIO, tag: str, format: str = "trec") -> None:
    """Write a run, whole or not at all, so that trec_eval ranks it as `rank` does. `.gz` compresses it."""
    require_choice("run format", format, FORMATS)
    run = as_run(run)
    bounds = np.r_[np.flatnonzero(run["rank"].to_numpy() == 0), len(run)]
    qids, docnos = run["qid"].iloc[bounds[:-1]].tolist(), run["docno"].to_numpy()
    if format != "jsonl":
        _check_ids("topic", qids)
        _check_ids("document", docnos.tolist())
    scores = run["score"].to_numpy()
    name = "_".join(tag.split()) or "qlucene"
    texts = _records(run) if format == "jsonl" else _texts(qids, bounds, docnos, scores, name, format)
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
            "give --output-format jsonl, or evaluate with `qlucene compare`, which needs no run file"
        )


def _records(run: pd.DataFrame) -> Iterator[str]:
    for hit in run[["qid", "docno", "score", "rank"]].itertuples(index=False):
        yield orjson.dumps(hit._asdict(), option=orjson.OPT_APPEND_NEWLINE).decode()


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
