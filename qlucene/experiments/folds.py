"""Which topics choose parameters, and which are scored: folds, or a validation split."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson

from qlucene.console import counted, examples
from qlucene.errors import QluceneError
from qlucene.formats.align import match_ids
from qlucene.formats.columns import TextTable
from qlucene.formats.datasets.description import located
from qlucene.formats.datasets.loading import Dataset, dataset_from_description, load_dataset
from qlucene.formats.fields import as_id
from qlucene.formats.files import File, on_disk, open_input
from qlucene.settings import Reading
from qlucene.storage import StrPath

Folds = dict[str, list[str]]
"""The topics of each fold, by its name."""


def random_folds(topics: Sequence[str], count: int, seed: int) -> Folds:
    """Folds of nearly equal size, which depend on the topics' ids and the seed alone."""
    if not 2 <= count <= len(topics):
        raise QluceneError(
            f"cannot make {counted(count, 'fold')} of {counted(len(topics), 'judged topic')}; "
            "--folds takes from 2 to the number of judged topics"
        )
    shuffled = np.random.default_rng(seed).permutation(np.array(sorted(topics), dtype=object)).tolist()
    return {str(fold + 1): shuffled[fold::count] for fold in range(count)}


def _assignments(file: File) -> list[tuple[str, str]]:
    """Each topic with its fold, from rows of the two or from JSON lists of topics."""
    if not file.head.lstrip().startswith(("[", "{")):
        rows = TextTable(file).all_rows()
        for line, cells in rows:
            if len(cells) != 2:
                raise file.error(line, f"expected a topic and its fold, but found {' '.join(cells)!r:.60}")
        headed = bool(rows) and rows[0][1][1].lower() in ("fold", "split")
        return [(qid, fold) for _, (qid, fold) in rows[headed:]]
    try:
        lists = orjson.loads(file.text())
    except orjson.JSONDecodeError as error:
        raise file.error(error.lineno, f"invalid JSON: {error.msg}") from error
    named = lists if isinstance(lists, dict) else dict(enumerate(lists, 1))
    if not all(isinstance(topics, list) for topics in named.values()):
        raise QluceneError(f'{file.name}: expected a list of topics for each fold, as in [["1", "3"], ["2"]]')
    return [(as_id(qid, file, 1), str(fold)) for fold, topics in named.items() for qid in topics]


def read_folds(path: StrPath, topics: Sequence[str], reading: Reading = Reading()) -> Folds:
    """Folds from a file, which must put each of the judged `topics` in exactly one."""
    fold_of: dict[str, str] = {}
    with open_input(path, reading, "list") as file:
        for qid, fold in _assignments(file):
            if qid in fold_of:
                raise QluceneError(f"{path}: topic {qid!r} is listed twice; put each topic in one fold")
            fold_of[qid] = fold
    judged = match_ids(fold_of, topics, str(path), complete=True)
    if missing := sorted(set(topics) - set(judged.values())):
        raise QluceneError(
            f"{path}: no fold has {counted(len(missing), 'judged topic')} ({examples(missing)})"
        )
    folds: Folds = {}
    for qid, name in judged.items():
        folds.setdefault(fold_of[qid], []).append(name)
    if len(folds) < 2:
        raise QluceneError(f"{path} puts every judged topic in one fold; cross-validation needs two or more")
    return folds


def validation_split(dataset: Dataset, source: StrPath, topics: StrPath | None = None) -> Dataset:
    """Other topics on a dataset's documents.

    `source` is a split's name (`dev`), a whole dataset, or a file of judgments for `topics`, which are by
    default in the dataset's own file.
    """
    name, path, own = os.fspath(source), Path(source), dataset.description
    if re.fullmatch(r"\w+", name) and not path.exists():
        name = _sibling(own.get("qrels", dataset.name), name)
    elif path.is_dir() or path.suffix.lower() == ".toml":
        return load_dataset(path, own.get("topic_fields", ()))
    qrels = located(name, Path(), "--validation")
    parts = {"name": Path(source).name if on_disk(source) else os.fspath(source), "qrels": qrels}
    if topics or not on_disk(qrels):
        parts["topics"] = located(topics or qrels, Path(), "--validation-topics")
    return dataset_from_description(own | parts)


def _sibling(qrels: str, split: str) -> str:
    """The judgments of another split: `qrels/dev.tsv` beside `qrels/test.tsv`, or `beir/nfcorpus/dev`."""
    if not on_disk(qrels):
        return f"{qrels.rpartition('/')[0] or qrels}/{split}"
    return str(min(Path(qrels).parent.glob(f"{split}.*"), default=Path(qrels).with_name(f"{split}.tsv")))
