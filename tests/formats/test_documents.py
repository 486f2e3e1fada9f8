import bz2
import gzip
import json
import lzma
import tracemalloc

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.formats.documents import read_documents
from qlucene.settings import Reading

EXPECTED = [("007", "Cats purr, 猫 too"), ("8", "")]
JSONL = '{"id": "007", "contents": "Cats purr, 猫 too"}\n{"id": 8, "contents": ""}\n'
LAYOUTS = {
    "anserini.jsonl": JSONL,
    "beir": '{"_id": "007", "text": "purr, 猫 too", "title": "Cats"}\n{"_id": "8", "text": ""}\n',
    "cased.json": '{"Doc_ID": "007", "Body": ["Cats purr,", "猫 too"]}\n{"DOCNO": 8.0, "TEXT": NaN}\n',
    "array.json": '[\n{"id": "007",\n"text": "Cats purr, 猫 too"},\n{"id": 8, "text": null}\n]\n',
    "wrapped.json": '{"documents": [{"id": "007", "text": "Cats purr, 猫 too"}, {"id": 8, "text": ""}]}\n',
    "mapping.json": '{"007": {"title": "Cats", "text": "purr, 猫 too"}, "8": ""}\n',
    "squad.json": '{"data": [{"title": "T", "paragraphs": [{"id": "007", "context": "Cats purr, 猫 too"},\n'
    '{"id": 8, "context": ""}]}]}\n',
    "marco.txt": "007\tCats purr,\t猫 too\n8\t\n",
    "dpr.tsv": 'id\ttext\ttitle\n007\t"purr,\n猫 too"\tCats\n8\t\t\n',
    "excel.csv": 'My corpus;;\nYear;Text;DocID\n1999;"Cats purr,\n猫 too";007\n;;\n2000;;8\n',
    "bare.csv": '007,"Cats purr, 猫 too"\n8,\n',
    "vaswani": "<DOC>\n<DOCNO>007</DOCNO>\nCats purr, 猫 too\n</DOC>\n<doc><docno> 8 </docno></doc>\n",
    "la010189": "<DOC>\n<DOCNO> 007 </DOCNO>\n<DOCID> 1 </DOCID>\n<HEADLINE><P>Cats</P></HEADLINE>\n<TEXT>\n"
    '<!-- PJG 4 --><F P=102>purr,</F>&blank;&#x732b; too\n</TEXT>\n</DOC>\n<DOC id="8"></DOC>\n',
    "trecweb": "<DOC>\n<DOCNO>007</DOCNO>\n<DOCHDR>\nhttp://a.example\n</DOCHDR>\n<html><title>Cats</title>"
    "<script>x<y</script><p><b>p</b>urr,<p>猫&nbsp;too\n</DOC>\n<DOC><DOCNO>8</DOCNO></DOC>\n",
    "smart.all": ".I 007\n.T\nCats\n.A\nAnon\n.W\npurr, 猫 too\n.X\n1 5 1\n.I 8\n.W\n",
    "doc-text": "007\nCats purr,\n猫 too\n   /\n8\n   /\n",
}


def read(source, **options):
    return [(d.id, " ".join(d.text.split())) for d in read_documents(source, Reading(**options))]


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(write, saved, name):
    assert read(write(f"我的 data/{name}", saved(LAYOUTS[name]))) == EXPECTED


@pytest.mark.parametrize("name", LAYOUTS)
def test_records_that_straddle_blocks(write, name, monkeypatch):
    monkeypatch.setattr("qlucene.formats.files._BLOCK", 64)
    assert read(write(name, LAYOUTS[name])) == EXPECTED


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_by_content(write, module):
    assert read(write("corpus", module.compress(JSONL.encode()))) == EXPECTED


@pytest.mark.parametrize("name", ["folder", "packed.zip", "packed.tar.gz"])
def test_only_the_documents_of_a_collection_are_read(write, tmp_path, name):
    first, second = JSONL.splitlines()
    companions = {"README": "Hello", "c/queries.jsonl": JSONL, "c/qrels/test.tsv": "1\t8\t1\n", "c/._0": "\0"}
    path = write(name, {**companions, "c/0.jsonl": first, "c/1.jsonl": second})
    before = set(tmp_path.rglob("*"))
    assert read(path) == EXPECTED
    assert read(path / "c/1.jsonl") == EXPECTED[1:]
    assert set(tmp_path.rglob("*")) == before
    with pytest.raises(QluceneError, match="no such file"):
        read(path / "c/2.jsonl")


@pytest.mark.parametrize("name", ["folder", "packed.zip", "packed.tar"])
def test_a_file_for_each_document(write, name):
    files = {
        "a.1.txt": "[1] 1 < 2 <b>",
        "b/page.html": "<html><p>1 < 2 &amp;</html> <i>x</i>y",
        "query.txt": "a\tb",
        "z": "",
    }
    path = write(name, {**files, "topics.txt": "<top><num>1</top>", "z-qrels.txt": "1 0 z 1"})
    assert read(path) == [("a.1", "[1] 1 < 2 <b>"), ("page", "1 < 2 & xy"), ("query", "a b"), ("z", "")]
    assert read(path, id_field="path")[1][0] == "b/page"


def test_a_mixed_folder_is_refused_with_the_way_out(write):
    path = write("mixed", {"a.txt": "words", "b.jsonl": JSONL})
    with pytest.raises(QluceneError, match="--input-format text"):
        read(path)
    assert [docno for docno, _ in read(path, format="text")] == ["a", "b.jsonl"]


def test_parquet(tmp_path):
    columns = {"key": Array([1, 2], DataType.int64()), "words": Array(["猫", None], DataType.string())}
    write_parquet(Table.from_pydict(columns), path := tmp_path / "part")
    assert read(path, id_field="key", text_fields=("words",)) == [("1", "猫"), ("2", "")]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(QluceneError, match=r"as Parquet.*cut short"):
        read(path)


@pytest.mark.parametrize(
    ("name", "fields", "text"),
    [
        ("smart.all", ("a", "T"), "Anon Cats"),
        ("la010189", ("headline",), "Cats"),
        ("beir", ("title",), "Cats"),
    ],
)
def test_chosen_fields(write, name, fields, text):
    assert read(write(name, LAYOUTS[name]), text_fields=fields) == [("007", text), ("8", "")]


@pytest.mark.parametrize("name", ["beir", "smart.all"])
def test_a_misspelt_field_is_refused(write, name):
    with pytest.raises(QluceneError, match="--text-field 'txet'"):
        read(write(name, LAYOUTS[name]), text_fields=("text", "txet"))


def test_other_keys_are_kept_and_unread_text_is_reported(write, caplog):
    notes = "seven words that nobody asked to index"
    records = [{"_id": 1, "title": "T", "text": "x", "notes": notes}, {"id": 2, "contents": "", "text": "y"}]
    first, second = read_documents(write("a.jsonl", "\n".join(map(json.dumps, records))))
    assert first == ("1", "T\nx", {"notes": notes})
    assert second.text == "y"
    assert "line 1: the text in 'notes' is not indexed" in caplog.text


def test_quotation_marks_in_raw_tsv_swallow_nothing(write):
    path = write("a.tsv", '1\t"Unclosed\n2\t"Hi" she said\n3\tends"\n')
    assert read(path) == [("1", '"Unclosed'), ("2", '"Hi" she said'), ("3", 'ends"')]


def test_a_header_in_any_language_is_read_and_the_guess_is_told(write, caplog):
    assert read(write("known.csv", "id,text\n1,猫\n")) == [("1", "猫")] and not caplog.text
    assert read(write("a.csv", "编号,内容\n1,猫\n2,狗\n")) == [("1", "猫"), ("2", "狗")]
    assert "line 1 ('编号', '内容') is taken for a header" in caplog.text


def test_a_sentence_names_no_column(write):
    path = write("a.tsv", "number\ta thing to count with\nword\ta thing to say\n")
    assert [docno for docno, _ in read(path)] == ["number", "word"]


def test_half_a_surrogate_pair_in_text_is_replaced(write):
    assert read(write("a.jsonl", r'{"id": "a", "text": "\ud83d \ud83d\ude00"}')) == [("a", "\ufffd 😀")]


def test_repeated_ids(write, caplog):
    paths = [write("a.tsv", "1\tfirst\n"), write("b.tsv", "2\tother\n\n1\tsecond\n")]
    with pytest.raises(QluceneError, match=r"b\.tsv, line 3: document id '1' is repeated.*--keep-first"):
        read(paths)
    assert read(paths, keep_first=True) == [("1", "first"), ("2", "other")]
    assert "1 repeated document id" in caplog.text


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_encodings(write, encoding):
    path = write("a.jsonl", '{"id": "甲", "text": "信息检索"}'.encode(encoding))
    assert read(path, encoding=encoding) == [("甲", "信息检索")]
    with pytest.raises(QluceneError, match=r"a\.jsonl.*--encoding"):
        read(path)
    with pytest.raises(QluceneError, match="unknown --encoding"):
        read(path, encoding="rot13")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSONL + '{"id": "9", "contents": "cut', "line 3: invalid JSON"),
        ("a.jsonl", '{"id": "9", "contents":\n' + JSONL, "line 1: invalid JSON"),
        ("a.jsonl", JSONL + "[1]", "line 3: expected a JSON object"),
        ("a.jsonl", JSONL + '{"contents": "x"}', "line 3: no id .*--id-field"),
        ("a.jsonl", JSONL + '{"id": "9", "words": "x"}', "line 3: .*--text-field"),
        ("a.jsonl", '{"id": "9", "title": "T", "story": "two words"}', "line 1: .*--text-field"),
        ("a.jsonl", JSONL + '{"id": "9", "text": {"a": "b"}}', "line 3: expected text"),
        ("a.jsonl", JSONL + r'{"id": "a\u0000", "text": ""}', "line 3: the id .* control character"),
        ("a.jsonl", JSONL + r'{"id": "a\ud800", "text": ""}', "line 3: the id .* broken"),
        ("a.jsonl", JSONL + '{"id": 1.10, "text": ""}', "line 3: .*put it in quotes"),
        ("a.jsonl", JSONL + '{"id": "%s", "text": ""}' % ("猫" * 400), "line 3: .*limit of 1,000 bytes"),
        ("a.jsonl", JSONL + '{"id": 9, "text": "", "x": %s}' % ("[" * 300 + "]" * 300), "line 3: .*nested"),
        ("a.json", '[{"x": ' + "[" * 100_000, "line 1: .*nested"),
        ("a.json", '[{"id": 1, "text": ""},\n', "not closed"),
        ("a.tsv", "1\tx\n2 y\n", "line 2: expected 2 columns"),
        ("a.tsv", "My corpus\t\n1\tx\n", "line 1: this looks like a title"),
        ("a.csv", "Corpus,\nd1,x\nd2,y\n", "line 1: this looks like a title"),
        ("a.tsv", "0\t1\tsome cats\n1\t2\tsome dogs\n", "line 1: the first column may be row numbers"),
        ("a.csv", "Exported,2020\nid,text\n1,x\n", "line 2: this looks like a header"),
        ("a.tsv", "the text of one\td1\nand two\td2\n", "line 1: the text seems to come before the id"),
        ("a.tsv", b"1\tx\n2\tcaf\xe9\n", "line 2: .*--encoding"),
        ("a.csv", "id,text\n1,a, b\n", "line 2: found 3 columns"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: invalid CSV"),
        ("a", "<DOC><DOCNO>1</DOCNO>\n<DOC><DOCNO>2</DOCNO></DOC>", "line 1: .*not closed"),
        ("a", "<DOC><DOCNO>1</DOCNO></DOC>\n\n<DOC><DOCNO>2</DOCNO>", "line 3: .*cut short"),
        ("a", "<DOC><DOCNO>1</DOCNO></DOC>\n<DOC>text</DOC>", "line 2: .*no <DOCNO>"),
        ("a.txt", "Just some words.\n", "--input-format"),
        ("a.gz", gzip.compress(JSONL.encode())[:-9], "damaged or cut short"),
        ("a.xlsx", "PK", "save it as text"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_errors_name_their_place(write, name, content, message):
    with pytest.raises(QluceneError, match=message):
        read(write(name, content))


def test_a_tar_cut_between_its_files_is_refused(write):
    path = write("a.tar", {"a.txt": "one", "b.txt": "two"})
    path.write_bytes(path.read_bytes()[:1024])
    with pytest.raises(QluceneError, match="cut short"):
        read(path)


@pytest.mark.parametrize("start", ["1\t", '[{"id": "', "<DOC><DOCNO>1</DOCNO>", ".I 1\n.W\n"])
def test_an_endless_record_is_refused(write, start, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 300_000)
    with pytest.raises(QluceneError, match="limit of 300,000 characters"):
        read(write("a", start + "word " * 400_000))


def test_an_array_is_streamed(write):
    path = write("a.json", json.dumps([{"id": n, "text": "word " * 2000} for n in range(2000)]))
    tracemalloc.start()
    count = sum(1 for _ in read_documents(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000 and peak < path.stat().st_size / 5


@pytest.mark.parametrize("header", ["Column1,Column2", "0,1", "# saved, by me", "Corpus\nid,text"])
def test_what_stands_above_the_documents_is_not_one(write, header):
    assert read(write("a.csv", f"{header}\nd1,cats\nd2,dogs\n")) == [("d1", "cats"), ("d2", "dogs")]


def test_a_quoted_cell_with_a_line_break_and_a_tab(write):
    path = write("a.tsv", '1\t"cats\n9\tpurr"\n2\tdogs\n')
    assert read(path) == [("1", "cats 9 purr"), ("2", "dogs")]
    with pytest.raises(QluceneError, match="does a quotation mark join 3 rows"):
        read(path := write("a.tsv", '1\t"cats\n2\tdogs\n3\tbark"\n'))
    assert read(path, format="csv") == [("1", "cats 2 dogs 3 bark")]


@pytest.mark.parametrize(
    ("name", "text", "field"),
    [
        ("a.csv", "id,docno,text\n0,7,cats\n1,9,dogs\n", "docno"),
        ("a.json", '{"7": {"id": 0, "text": "cats"}, "9": {"id": 1, "text": "dogs"}}', "key"),
        ("a.json", '{"3": {"id": 7, "text": "cats"}, "1": {"id": 9, "text": "dogs"}}', "id"),
    ],
)
def test_two_candidates_for_the_id(write, name, text, field):
    with pytest.raises(QluceneError, match="--id-field"):
        read(path := write(name, text))
    assert read(path, id_field=field) == [("7", "cats"), ("9", "dogs")]


def save_parquet(path, **columns):
    path.parent.mkdir(exist_ok=True)
    write_parquet(Table.from_pydict({key: Array(c, DataType.string()) for key, c in columns.items()}), path)
    return path


def test_a_hugging_face_folder(write):
    folder, part = write("set", {"README.md": "About", "notes.docx": "PK"}), "test-00000-of-00001.parquet"
    save_parquet(folder / "corpus" / part, _id=["d"], text=["cats"])
    save_parquet(folder / "queries" / part, _id=["q"], text=["pets"])
    save_parquet(folder / "data" / part, query_id=["q"], corpus_id=["d"], score=["1"])
    assert read(folder) == [("d", "cats")]
    packed = write("set.zip", {"a.docx": "PK", "corpus.parquet": (folder / "corpus" / part).read_bytes()})
    assert read(packed) == [("d", "cats")]


def test_parquet_with_a_negative_offset_in_its_footer(tmp_path):
    path = save_parquet(tmp_path / "a.parquet", id=["a"], text=["cats"])
    data = path.read_bytes()
    at = data.index(b"\x26\x08") + 1  # the first column starts at byte 4; its lowest bit is the sign
    path.write_bytes(data[:at] + b"\x09" + data[at + 1 :])
    with pytest.raises(QluceneError, match="as Parquet"):
        read(path)


def test_files_of_many_records_in_an_unknown_layout(write, caplog):
    text = "".join(f"*TEXT {number}\nwords\n" for number in range(200))
    folder = write("news", {"a": text, "b": text})
    assert len(read(folder, format="text")) == 2 and not caplog.text
    read(folder)
    assert "read 2 files as one document each, but most are long" in caplog.text
