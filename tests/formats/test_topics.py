import pytest

from qlucene.errors import QluceneError
from qlucene.formats.topics import read_topics
from qlucene.query import Terms
from qlucene.settings import Reading

EXPECTED = {"007": "R&D, 检索 a<b", "PLAIN-2": "second"}
TREC = """<top>
<num> Number: 007
<title> Topic: R&D,
检索 a<b
<desc> Description:
More about <e1> it.
<narr> Narrative: Most.
</top>
<TOP><NUM>PLAIN-2</NUM><TITLE>second</TITLE></TOP>
"""
LAYOUTS = {
    "trec": TREC,
    "web.xml": '<?xml version="1.0"?>\n<w>\n<!-- note -->\n<topic number="007" type="x">\n<query>'
    "R&amp;D, 检索 a&lt;b</query>\n<description>More</description></topic>\n<topic number='PLAIN-2'><query>"
    "<![CDATA[second]]></query></topic></w>\n",
    "cacm": "<DOC>\n<DOCNO> 007 </DOCNO>\n R&D,\n检索 a<b\n</DOC>\n<DOC><DOCNO>PLAIN-2</DOCNO>second</DOC>",
    "smart": ".I 007\n.T\nR&D,\n.A\nAnon\n.W\n检索 a<b\n.I PLAIN-2\n.W\nsecond\n",
    "tabs.txt": "# exported\n007\tR&D, 检索 a<b\nPLAIN-2\tsecond\n",
    "header.tsv": "Query\tQID\nR&D, 检索 a<b\t007\nsecond\tPLAIN-2\n",
    "spaces.txt": "007  R&D, 检索 a<b\nPLAIN-2:second\n",
    "spaces.tsv": "qid query\n007 R&D, 检索 a<b\nPLAIN-2 second\n",
    "a.csv": 'id,title,description\n007,"R&D, 检索 a<b",More\nPLAIN-2,second,\n',
    "a.jsonl": '{"_id": "007", "title": "", "text": "R&D, 检索 a<b"}\n'
    '{"query_id": "PLAIN-2", "Query": "second"}\n',
    "a.json": '{"007": {"title": "R&D, 检索 a<b"},\n"PLAIN-2": "second"}\n',
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(write, saved, name):
    path = write(name, saved(LAYOUTS[name]))
    assert read_topics(path) == EXPECTED
    assert read_topics(path, ["title"]) == EXPECTED


def test_fields(write, caplog):
    path = write("topics", TREC)
    assert read_topics(path, ["description"]) == {"007": "More about <e1> it.", "PLAIN-2": ""}
    assert "no query in 1 topic ('PLAIN-2')" in caplog.text
    assert read_topics(path, ["narr", "title"]) == read_topics(path, "narr+title")
    assert read_topics(path, "narr+title")["007"] == "Most. R&D, 检索 a<b"
    with pytest.raises(QluceneError, match=r"'dsec'; choose --topic-field from 'title', 'desc', 'narr'"):
        read_topics(path, ["dsec"])


def test_weighted_queries(write):
    topics = read_topics(write("a", '{"id": 1, "weights": {"Cats": 2}}\n{"id": 2, "terms": {"cat": 0.5}}'))
    assert topics == {"1": {"Cats": 2.0}, "2": {"cat": 0.5}}
    assert [type(query) for query in topics.values()] == [dict, Terms]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no topics"),
        ("1\ta\n1\tb\n", "line 2: topic id '1' is repeated"),
        ("what is a cat\n", "line 1: expected a topic's id"),
        ("who sang it\t['Linda Davis']\n", "first column seems to be text"),
        ("1\t#weight(0.5 sea 0.5 #1(sea otter))\n", "would be searched as a word"),
        ("id,topic_id,query\n0,51,a\n1,52,b\n", "'id' counts the rows"),
        ("1\t0\td1\t1\n", "line 1: expected 2 columns"),
        ("<top>\n<num> 201\n<desc> Only this\n</top>", "line 1: no title .*--topic-field"),
        ("<top>\n<num> 201\n<title>\n<desc> Only this\n</top>", "every title is empty"),
        ("<top>\n<title> a\n</top>", "line 1: the id is empty"),
        ('{"id": 1, "weights": {"a": -1}}', "line 1: the weight of 'a'"),
        ('{"id": 1, "weights": {"a": NaN}}', "line 1: the weight of 'a'"),
        ('{"id": 1, "weights": {}, "terms": {}}', "line 1: give either"),
        pytest.param("1\t" + "a " * 600_000, "line 1: the query is over the limit", id="long"),
    ],
)
def test_errors(write, content, message):
    with pytest.raises(QluceneError, match=message):
        read_topics(write("topics", content))


@pytest.mark.parametrize(
    "text",
    [
        "<topics><topic><number>7</number><query>otter diet</query></topic></topics>",
        '<topics><topic number="7">otter diet</topic></topics>',
        '<queries><query id="7">otter diet</query></queries>',
        "<data><row><index>0</index><qid>7</qid><text>otter diet</text></row></data>",
        "<parameters>\n<count>9</count>\n<query><type>indri</type><number>7</number>"
        "<text>#combine( otter diet )</text></query>\n</parameters>",
        "7:2:otter diet\n",
        "Column1,Column2\n7,otter diet\n",
    ],
)
def test_other_layouts(write, text):
    assert read_topics(write("topics", text)) == {"7": "otter diet"}


def test_the_choice_among_several_texts_is_told(write, caplog):
    path = write("a.csv", "qid,query,text\n1,otters,all about them\n")
    assert read_topics(path, "query") == {"1": "otters"} and not caplog.text
    assert read_topics(path) == {"1": "all about them"}
    assert "searching 'text', and not 'query'" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_topics_have_an_encoding_of_their_own(write, encoding):
    path = write("topics", "1\tcafé\n".encode(encoding))
    with pytest.raises(QluceneError, match="--topics-encoding"):
        read_topics(path)
    for reading in (Reading(encoding), Reading("gb18030", topics_encoding=encoding)):
        assert read_topics(path, reading=reading) == {"1": "café"}
