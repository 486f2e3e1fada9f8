"""Pyserini's catalogue, downloader and cache of indexes, topics and qrels."""

import os
import shutil
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlretrieve

from qlucene.console import examples, log
from qlucene.errors import QluceneError
from qlucene.jvm.runtime import in_java, java_class, java_path
from qlucene.storage import whole_file

_WITH_EXCLUSIONS = ("bright-aops", "bright-leetcode", "bright-theoremqa-questions")
# Where Pyserini 2.4 finds topics and qrels. Earlier versions look in a folder that has since been removed.
_EVAL_REPOSITORY = "https://raw.githubusercontent.com/castorini/eval/0b4acbd929edd11edfd16250457fb70ff69e9b4f"


@contextmanager
def _fetching(what: str) -> Iterator[None]:
    """What Pyserini and Anserini print goes to standard error, since standard output is for results."""
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr), in_java(f"fetching {what}"):
            yield
    except (AssertionError, EOFError, HTTPException, OSError, ValueError, tarfile.TarError) as error:
        raise QluceneError(
            f"Pyserini could not fetch {what} ({str(error).rstrip('.')}); check the name and the network, "
            "or give a path"
        ) from error
    finally:
        os.dup2(output, 1)
        os.close(output)


def index_folder(name: str) -> Path:
    """Where Pyserini keeps a prebuilt lexical index, which it downloads the first time."""
    with _fetching(f"the index {name!r}"):
        from pyserini.util import TF_INDEX_INFO, download_prebuilt_index

        if name not in TF_INDEX_INFO:
            near = examples(get_close_matches(name, list(TF_INDEX_INFO)))
            raise QluceneError(
                f"{name} does not exist, and is not one of Pyserini's prebuilt indexes of term frequencies"
                + (near and f"; try {near}")
            )
        if name in _WITH_EXCLUSIONS:
            log.warning("%s excludes some documents for each topic; qlucene leaves them in the run", name)
        log.info("%s is Pyserini's prebuilt index, which is downloaded on first use", name)
        return Path(download_prebuilt_index(name, verbose=False))


def _fill_cache(folder: str, file: str, cache_path: Callable[[Any], Any]) -> None:
    """Download a file to where the Anserini of Pyserini 1.6 to 2.3 looks first."""
    cached = Path(cache_path(java_path(Path(file))).toString())
    if not cached.exists():
        with TemporaryDirectory() as scratch:
            downloaded, _ = urlretrieve(f"{_EVAL_REPOSITORY}/{folder}/{cached.name}", Path(scratch, "file"))
            with whole_file(cached) as draft:
                shutil.copyfile(downloaded, draft)


def topics(name: str) -> list[dict[str, str]]:
    """Each topic's `qid` and fields as Anserini reads them, in Pyserini's order."""
    with _fetching(f"the topics {name!r}"):
        from pyserini.search import _base as pyserini

        if known := getattr(pyserini, "topics_mapping", {}).get(name):  # up to Pyserini 2.3
            reader = java_class("io.anserini.search.topicreader.TopicReader")
            _fill_cache("topics", known.path, reader.getNewTopicsAbsPath)
        found = pyserini.get_topics(name)
    ids = sorted(found, key=None if all(isinstance(qid, int) for qid in found) else str)
    return [found[qid] | {"qid": str(qid)} for qid in ids]


def qrels_file(name: str) -> Path:
    with _fetching(f"the qrels {name!r}"):
        from pyserini.search import _base as pyserini

        if known := getattr(pyserini, "qrels_mapping", {}).get(name):  # up to Pyserini 2.3
            judgments = java_class("io.anserini.eval.RelevanceJudgments")
            _fill_cache("qrels", known.path, judgments.getNewQrelAbsPath)
        return Path(pyserini.get_qrels_file(name))
