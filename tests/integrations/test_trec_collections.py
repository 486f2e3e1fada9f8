"""Anserini's TREC collection classes read a file whole, or the file is refused."""

import gzip
import random

import pytest

import qlucene
from qlucene import IndexOptions, QluceneError

NEWS = "<DOC>\n<DOCNO> d{0} </DOCNO>\n<TEXT>\nword{0} more\n</TEXT>\n</DOC>\n"
WEB = "<DOC>\n<DOCNO>d{0}</DOCNO>\n<DOCHDR>\nhttp://a/{0}\n</DOCHDR>\n<p>word{0} more</p>\n</DOC>\n"
LAYOUTS = {"TrecCollection": NEWS, "CleanTrecCollection": NEWS, "TrecwebCollection": WEB}


def three(layout):
    return "".join(map(layout.format, range(3)))


def unix_compressed(content):
    """As `compress` writes a short file that has no repeats: each byte is a code of 9 bits."""
    assert len(content) < 255
    codes = sum(byte << 9 * position for position, byte in enumerate(content))
    return b"\x1f\x9d\x90" + codes.to_bytes((9 * len(content) + 7) // 8, "little")


@pytest.fixture
def build(tmp_path_factory):
    def run(content, collection="TrecCollection", name="documents", **options):
        folder = tmp_path_factory.mktemp("trec")
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        options = IndexOptions(collection=collection, **options)
        return qlucene.build_index(folder / name, folder / "index", options)

    return run


def assert_whole(index):
    assert index.statistics()["documents"] == 3
    for number in range(3):
        assert index.search(f"word{number}", "lucene-bm25")["docno"].tolist() == [f"d{number}"]


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("collection", LAYOUTS)
def test_a_missing_tag_is_refused(build, collection, shards):
    whole = three(LAYOUTS[collection])
    for damaged, cause in (
        (whole[:-20], "cut short"),
        (whole.removesuffix("</DOC>\n"), "cut short"),
        (whole.replace("</DOC>\n", "", 1), "document 1 has no line that starts with </DOC>"),
        (whole.replace("\n</DOC>", "</DOC>", 1), "document 1 has no line that starts with </DOC>"),
        (whole.replace("</DOC>\n<DOC>\n", "", 1), "document 1 has no line that starts with </DOC>"),
        (whole.removeprefix("<DOC>\n"), "<DOC> is missing"),
        ("\ufeff" + whole, "<DOC> is missing"),
    ):
        with pytest.raises(QluceneError, match=f"{collection} would misread .*documents: .*{cause}"):
            build(damaged, collection, shards=shards)


@pytest.mark.parametrize("name, pack", [("a.gz", gzip.compress), ("a.0z", unix_compressed)])
def test_compressed_files_are_checked_too(build, name, pack):
    whole = three(NEWS).encode()
    assert_whole(build(pack(whole), name=name))
    for damaged in (pack(whole[:-20]), pack(whole)[:-20], pack(whole.replace(b"</DOC>\n", b"", 1))):
        with pytest.raises(QluceneError, match=name):
            build(damaged, name=name)


def test_an_id_that_anserini_would_not_see_is_refused(build):
    with pytest.raises(QluceneError, match="document 1 has no line that starts with <DOCNO>"):
        build(three(NEWS).replace("<DOCNO>", "  <DOCNO>", 1))


@pytest.mark.parametrize(
    "collection, content",
    [
        ("TrecCollection", "a preamble\n" + three(NEWS).replace("\n", "\r\n")),
        ("TrecCollection", three('<DOC id="d{0}" type="story" >\n<TEXT>\nword{0}\n</TEXT>\n</DOC>\n')),
        ("CleanTrecCollection", three(NEWS.replace("more", "a <DOC> in the text"))),
        ("TrecwebCollection", three(WEB.replace("<p>", "<DOC>\n<DOCNO>quoted</DOCNO>\n<p>"))),
    ],
    ids=["CRLF", "id attribute", "tag in text", "tags in a crawled page"],
)
def test_sound_files_are_read(build, collection, content):
    assert_whole(build(content, collection))


@pytest.mark.parametrize("collection", ["TrecCollection", "TrecwebCollection"])
def test_a_file_cut_anywhere_in_its_last_document_is_refused(build, collection):
    whole = three(LAYOUTS[collection])
    within = range(whole.rindex("<DOC>") + len("<DOC>"), len(whole.rstrip()))
    for end in random.Random(0).sample(within, 8):
        with pytest.raises(QluceneError, match="cut short"):
            build(whole[:end], collection)
