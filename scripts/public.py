"""The public test collections that the docs' figures and the slow tests use, from their native files.

They are not part of the repository. docs/results.md says where each comes from and how the folder
is laid out.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import qlucene
from qlucene import Analysis, IndexOptions, Reading

ENGLISH = ("cacm", "cranfield", "cisi", "vaswani", "scifact", "nfcorpus", "arguana")
TEST = (*ENGLISH, "cmrc2018")
DEVELOPMENT = ("scifact-train", "nfcorpus-dev", "acm-cr", "acm-cr-contexts")
"""Defaults and settings are chosen on these, never on the judgments of TEST."""

_FILES = {
    "cacm": ("cacm/cacm.tar.gz", "cacm/topics.cacm.txt", "cacm/qrels.cacm.txt"),
    "cranfield": ("cranfield/cran.all.1400.gz", "cranfield/cran.qry", "cranfield/cranqrel"),
    "cisi": ("cisi/CISI.ALL.gz", "cisi/CISI.QRY", "cisi/CISI.REL"),
    "vaswani": ("vaswani/doc-text.trec.gz", "vaswani/query-text.trec", "vaswani/qrels"),
    "acm-cr": ("acm-cr/corpus.jsonl.gz", "acm-cr/sentences.topics", "acm-cr/sentences.qrels"),
    "acm-cr-contexts": ("acm-cr/corpus.jsonl.gz", "acm-cr/contexts.topics", "acm-cr/contexts.qrels"),
}


def dataset(folder: Path, name: str) -> qlucene.Dataset:
    """One of TEST or DEVELOPMENT."""
    if name == "cmrc2018":
        chinese = IndexOptions(Analysis(language="zh"))
        loaded = qlucene.load_dataset(folder / "cmrc2018/cmrc2018_dev.json.gz", options=chinese)
    elif name in _FILES:
        documents, topics, qrels = (folder / file for file in _FILES[name])
        acm = name.startswith("acm-cr")  # its queries are the descriptions, and one topic id is repeated
        options = IndexOptions(
            reading=Reading(keep_first=acm), collection="HtmlCollection" if name == "cacm" else None
        )
        loaded = qlucene.dataset_from_files(
            documents, topics=topics, qrels=qrels, topic_fields=["desc"] * acm, options=options
        )
    else:
        collection, _, split = name.partition("-")
        loaded = qlucene.load_dataset(folder / collection, split=split or "test")
    return replace(loaded, name=name)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A script's parser, with the folder of collections as its first argument."""
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = os.environ.get("QLUCENE_COLLECTIONS")
    made.add_argument(
        "collections", type=Path, nargs="?" if default else None, default=default, help="their folder"
    )
    return made
