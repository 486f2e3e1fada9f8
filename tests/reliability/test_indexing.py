import gzip
import json
import shutil
from pathlib import Path

import pytest

from qlucene import Index, IndexOptions, QluceneError, Reading, build_index, limits


def jsonl(*pairs):
    return "".join(json.dumps({"id": docno, "contents": text}) + "\n" for docno, text in pairs).encode()


GOOD, MORE = jsonl(("a", "cats"), ("b", "dogs")), jsonl(("y", "mice"), ("z", "owls"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "good.jsonl").write_bytes(GOOD)
    return tmp_path / "in"


@pytest.fixture
def refused(source, tmp_path):
    """The build fails with this message, and leaves every file and folder as it was."""

    def check(message, target=tmp_path / "new" / "index", inputs=source, overwrite=False, **options):
        before = contents(tmp_path)
        with pytest.raises(QluceneError, match=message):
            build_index(inputs, target, IndexOptions(**options), overwrite)
        assert contents(tmp_path) == before

    return check


@pytest.mark.parametrize(
    "options", [{}, {"collection": "JsonCollection"}, {"collection": "JsonCollection", "shards": 2}]
)
@pytest.mark.parametrize("line", [b'{"id": "c", oops', b'{"contents": "no id"}', b"null"])
def test_a_malformed_line_stops_the_build(source, refused, capfd, options, line):
    (source / "bad.jsonl").write_bytes(jsonl(("x", "bats")) + line + b"\n" + MORE)
    refused(r"bad\.jsonl", **options)
    assert capfd.readouterr() == ("", "")


def test_a_cut_archive_stops_the_build(source, refused):
    (source / "cut.jsonl.gz").write_bytes(
        gzip.compress(jsonl(*((f"{n}", f"w{n}") for n in range(5000))))[:-999]
    )
    refused(r"cut\.jsonl\.gz", collection="JsonCollection")


def test_options_that_cannot_work_are_refused(refused, tmp_path):
    refused("does not exist", inputs=tmp_path / "missing.jsonl", collection="JsonCollection")
    refused("missing.jsonl", inputs=tmp_path / "missing.jsonl")
    refused("choose from: .*JsonCollection", collection="JsonColection")
    refused("would ignore them", collection="JsonCollection", reading=Reading(encoding="gb18030"))
    refused("--generator needs --collection", generator="TweetGenerator")


def test_no_documents_make_no_index(source, refused):
    (source / "good.jsonl").write_bytes(jsonl(("a", ""), ("b", "the")))
    refused("none of the 2 documents has a word")
    (source / "good.jsonl").write_bytes(b"")
    refused("no documents")
    refused("no documents", collection="JsonCollection")


def test_treccollection_finds_nothing_in_vaswani(collections, refused):
    vaswani = collections / "vaswani" / "doc-text.trec.gz"
    refused(
        "TrecCollection gave no documents.*without --collection", inputs=vaswani, collection="TrecCollection"
    )


@pytest.mark.parametrize("collection", [None, "JsonCollection"])
def test_repeated_ids(source, refused, tmp_path, caplog, collection):
    (source / "later.jsonl").write_bytes(jsonl(("a", "second")))
    refused("'a' is repeated.*--keep-first", collection=collection)
    index = build_index(
        source, tmp_path / "i", IndexOptions(reading=Reading(keep_first=True), collection=collection)
    )
    assert (index.text("a"), index.statistics()["documents"]) == ("cats", 2)
    assert "left out 1 repeated document id" in caplog.text


@pytest.mark.parametrize(("collection", "empty", "left_out"), [(None, 3, 0), ("JsonCollection", 1, 2)])
def test_empty_documents_are_counted(source, tmp_path, collection, empty, left_out):
    (source / "empty.jsonl").write_bytes(jsonl(("none", ""), ("blank", " \n"), ("stop", "the")))
    counts = build_index(source, tmp_path / "i", IndexOptions(collection=collection)).statistics()
    assert (counts["documents"], counts["empty"], counts["left_out"]) == (2 + empty, empty, left_out)


def test_files_that_anserini_passes_over_are_named(source, tmp_path, caplog):
    (source / "more.txt").write_bytes(MORE)
    build_index(source, tmp_path / "i", IndexOptions(collection="JsonCollection"))
    assert "passes over 1 file: 'more.txt'" in caplog.text


@pytest.mark.parametrize("shards", [1, 2])
def test_an_index_is_replaced_only_when_asked_and_only_by_a_whole_one(source, refused, tmp_path, shards):
    target = tmp_path / "index"
    target.mkdir()
    options = IndexOptions(store_docvectors=True, store_positions=True, shards=shards)
    build_index(source, target, options).search("cats", "dirichlet+rm3")
    refused("add --overwrite", target)
    (source / "good.jsonl").write_bytes(MORE + b"{oops\n")
    refused("good.jsonl", target, overwrite=True)
    (source / "good.jsonl").write_bytes(MORE)
    assert build_index(source, target, overwrite=True).contains(["a", "z"]).tolist() == [False, True]
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["in", "index"]


def test_a_users_files_are_never_deleted(source, refused, tmp_path):
    refused("no part of an index", source, overwrite=True)
    refused("is a file", source / "good.jsonl", overwrite=True)
    target = build_index(source, tmp_path / "index").paths[0]
    for name in ("notes.txt", "_notes.txt", "qlucene-run.txt", "qlucene.log", "segments_notes.txt"):
        (target / name).write_text("mine")
        refused(f"no part of an index .'{name}'", target, overwrite=True)
        (target / name).unlink()
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings" / "qlucene.json").write_text("{}")
    refused("no part of an index", tmp_path / "settings", overwrite=True)


def test_derived_data_does_not_stop_an_overwrite(make_index):
    (folder,) = make_index({"old": "new york"}).paths
    Index(folder).search("new york", "dirichlet+sdm")
    assert any(folder.glob("qlucene-positions-*"))
    (source := folder.with_name("other.tsv")).write_text("fresh\tnew york\n")
    run = build_index(source, folder, overwrite=True).search("new york", "dirichlet+sdm")
    assert list(run["docno"]) == ["fresh"]


def test_places_that_cannot_hold_an_index(source, refused, tmp_path, monkeypatch):
    refused("cannot write", source / "good.jsonl" / "index")
    build_index(source, source / "index")
    refused("would be read as input", source / "index", overwrite=True)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    refused("holds the working directory", ".")


def test_a_collection_class_needs_no_symbolic_links(source, tmp_path, monkeypatch):
    def forbidden(*arguments):
        raise OSError(1314, "A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", forbidden)
    (tmp_path / "more.jsonl").write_bytes(MORE)
    index = build_index(
        [source, tmp_path / "more.jsonl"], tmp_path / "i", IndexOptions(collection="JsonCollection")
    )
    assert index.contains(["a", "z"]).all()


def test_an_index_moves_and_may_be_reached_by_a_link(source, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    run = build_index(source, tmp_path / "link", IndexOptions(shards=2)).search("cats")
    assert (tmp_path / "link").is_symlink()
    assert Index(shutil.move(tmp_path / "disk", tmp_path / "moved")).search("cats").equals(run)


def test_a_kill_between_the_two_renames_loses_nothing(source, tmp_path):
    build_index(source, tmp_path / "index").paths[0].rename(tmp_path / ".index.old")
    with pytest.raises(QluceneError, match="add --overwrite"):
        build_index(source, tmp_path / "index")
    assert Index(tmp_path / "index").contains(["a"]).all()


@pytest.mark.slow
def test_a_document_at_the_size_limit(source, refused, tmp_path):
    text = "cat " * (limits.DOCUMENT_CHARACTERS // 4)
    (source / "large.jsonl").write_bytes(jsonl(("large", text + "s")))
    refused("large.jsonl.*16,000,000")
    (source / "large.jsonl").write_bytes(jsonl(("large", text)))
    index = build_index(source, tmp_path / "i")
    assert index.lengths(["large"]).tolist() == [len(text) // 4]
    assert index.text("large") == text
    for model in ("dirichlet+rm3", "lucene-bm25+rm3"):
        assert "large" in index.search("cats", model)["docno"].tolist()
