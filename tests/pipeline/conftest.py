import pytest

import qlucene
from qlucene.formats.datasets.loading import SAMPLE


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path_factory.mktemp("sample") / "index")


@pytest.fixture(scope="session")
def topics():
    return qlucene.read_topics(SAMPLE / "topics.tsv")
