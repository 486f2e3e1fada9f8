import json

import pytest

import qlucene


@pytest.fixture(scope="session")
def index_records(tmp_path_factory):
    """Index a dict of id to record. `analysis` has keys of `Analysis`; the others are of `IndexOptions`."""

    def make(records, analysis=None, **options):
        folder = tmp_path_factory.mktemp("records")
        lines = (json.dumps({"id": docno, **record}) + "\n" for docno, record in records.items())
        (folder / "documents.jsonl").write_text("".join(lines))
        options = qlucene.IndexOptions(qlucene.Analysis(**analysis or {"language": "en"}), **options)
        return qlucene.build_index(folder / "documents.jsonl", folder / "index", options)

    return make
