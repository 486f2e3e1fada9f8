import pytest

from qlucene.errors import QluceneError
from qlucene.formats.lists import read_weights, read_words
from qlucene.formats.qrels import read_qrels
from qlucene.settings import Reading

GRADED = {
    "trec": "# graded\n01 0 7 2\n01\tQ0  NA 0\n2 46 7 -2\n01 0 7 2\n",
    "beir.tsv": "query-id\tcorpus-id\tscore\n01\t7\t2\n01\tNA\t0\n2\t7\t-2\n",
    "bare.tsv": "01\t7\t2.0\n01\tNA\t0\n2\t7\t-2\n",
    "a.csv": 'My labels;;\nLabel;DocNo;QID\n2;"7";01\n0;NA;01\n-2;7;2\n',
    "a.jsonl": '{"qid": "01", "docno": 7, "rel": 2}\n{"qid": "01", "docno": "NA", "rel": false}\n'
    '{"query_id": 2, "doc_id": "7", "relevance": -2}\n',
    "a.json": '{"01": {"7": 2, "NA": 0},\n"2": {"7": -2}}\n',
}
PAIRS = {
    "cisi": "     1     28\t0\t0.000000\n     1     35\t0\t0.000000\n     2     28\t0\t0.000000\n",
    "pairs": "1\t28\n1\t35\n2\t28\n",
    "npl": "1\n 28\n 35\n   /\n2\n 28\n",
}


def rows(path, *arguments):
    return list(read_qrels(path, *arguments).itertuples(index=False))


@pytest.mark.parametrize("name", GRADED)
def test_graded_layouts(write, saved, name):
    assert rows(write(name, saved(GRADED[name]))) == [("01", "7", 2), ("01", "NA", 0), ("2", "7", -2)]


@pytest.mark.parametrize("name", PAIRS)
def test_layouts_in_which_every_row_is_relevant(write, saved, name):
    assert rows(write(name, saved(PAIRS[name]))) == [("1", "28", 1), ("1", "35", 1), ("2", "28", 1)]


@pytest.mark.parametrize("text", ["q 1\tdoc one\t1\n", "q 1\t0\tdoc one\t1\n", "qid,docno\nq 1,doc one\n"])
def test_ids_with_spaces(write, text):
    assert rows(write("qrels", text)) == [("q 1", "doc one", 1)]


def test_grades_that_may_run_either_way(write):
    path = write("qrels", "1 184 1\n1 29 4\n1 486 -1\n")
    with pytest.raises(QluceneError, match="--qrels-format cranfield"):
        read_qrels(path)
    assert list(read_qrels(path, "cranfield")["label"]) == [4, 1, 0]
    assert list(read_qrels(path, "beir")["label"]) == [1, 4, -1]
    with pytest.raises(QluceneError, match="3 columns do not fit --qrels-format trec"):
        read_qrels(path, "trec")


def test_conflicting_judgments(write):
    path = write("qrels", "1 0 a 1\n1 0 a 0\n")
    with pytest.raises(QluceneError, match="line 2: judgment '1 a' is repeated"):
        read_qrels(path)
    assert rows(path, None, Reading(keep_first=True)) == [("1", "a", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "holds no judgments"),
        ("1 0 a 1\n1 0 b\n", "line 2: found 3 columns"),
        ("q 0 a high\nq 0 b 1\n", "line 1: the grade 'high'"),
        ("1 0 a 0.5\n", "line 1: the grade '0.5'"),
        ("1 Q0 a 1 2.5 tag\n", "looks like a run"),
        ("".join(f"1\td{n}\t{n}\n" for n in range(1, 11)), "looks like an MS MARCO run"),
        ("1 0 11\n1 0 12\n", "the grades are missing"),
        ("1 28 0 1\n1 35 0 1\n1 36 0 1\n", "--qrels-format smart"),
        ("doc7 L3\ndoc8 L0\n", "documents and grades, with no topics"),
        ("".join(f"{d} {q} 1\n" for q in (1, 2) for d in range(5, 11)), "not grouped by column 1"),
        ('{"qid": 1, "docno": 7, "label": 0}\n{"qid": 1, "docno": 8}\n', "line 2: the grade"),
    ],
)
def test_errors(write, content, message):
    with pytest.raises(QluceneError, match=message):
        read_qrels(write("qrels", content))


def test_word_lists(write, saved):
    path = write("words", saved("# mine\nthe | article\nc#\n云计算 5 n\n创新办 i\nthe\n"))
    assert read_words(path) == ("the", "c#", "云计算", "创新办")
    with pytest.raises(QluceneError, match="line 2: expected one word"):
        read_words(write("words", "a\nthe of and\n"))


@pytest.mark.parametrize("text", ["#1 0.5\nb 0\n", "id,weight\n#1,5e-1\nb,0\n", "doc\tprior\n#1\t.5\nb\t0\n"])
def test_weights(write, saved, text):
    assert read_weights(write("prior", saved(text))) == {"#1": 0.5, "b": 0.0}


@pytest.mark.parametrize("row", ["b -1", "b nan", "b inf", "b much", "b", "a 2"])
def test_bad_weights(write, row):
    with pytest.raises(QluceneError, match="prior, line 2: "):
        read_weights(write("prior", f"a 1\n{row}\n"))


def test_a_header_is_obeyed(write):
    path = write("a.csv", "doc_id,query_id,is_relevant,comment\n7,1,True,\n8,1,False,off topic\n")
    assert rows(path) == [("1", "7", 1), ("1", "8", 0)]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a b c\n7 1 2\n8 1 0\n", "docno,qid,label"),
        ("doc_id,query_id,useful\n7,1,2\n8,1,0\n", "docno,qid,label"),
        ("query_id,doc_id,rank\n1,7,2\n1,8,0\n", "qid,docno,label"),
        ("0 1 7 2\n1 1 8 0\n", "-,qid,docno,label"),
        ("1 7 2 0\n1 8 0 0\n", "qid,docno,label,-"),
        ('{"a": 1, "b": 7, "c": 2}\n{"a": 1, "b": 8, "c": 0}\n', "qid,docno,label"),
    ],
)
def test_columns_in_doubt_are_refused_until_they_are_named(write, text, columns):
    with pytest.raises(QluceneError, match="--qrels-columns"):
        read_qrels(path := write("qrels", text))
    assert rows(path, None, Reading(qrels_columns=columns)) == [("1", "7", 2), ("1", "8", 0)]
