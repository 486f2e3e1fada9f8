import pandas as pd
import pytest

from qlucene import QluceneError

TOPICS = {"1": "honey bees", "2": "ocean tides"}
FRAME = pd.DataFrame({"qid": [1, 2], "query": TOPICS.values()})


@pytest.mark.parametrize(
    "topics",
    [
        FRAME,
        FRAME.set_index("qid"),
        FRAME.astype({"qid": float}).rename(columns={"qid": "query_id", "query": "text"}),
        pd.Series(TOPICS),
        list(TOPICS.values()),
        list(TOPICS.items()),
    ],
)
def test_every_form_gives_the_same_run(index, topics):
    assert index.search(topics).equals(index.search(TOPICS))


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        (FRAME.assign(text="other"), "could be the query"),
        (FRAME[["query"]], "need the columns"),
        (FRAME.assign(qid=1), "same id"),
        (FRAME.assign(query=None), "a query is text"),
        (7, "topics are a dict"),
    ],
)
def test_what_is_unclear_is_refused(index, topics, message):
    with pytest.raises(QluceneError, match=message):
        index.search(topics)


def test_a_query_keeps_its_text_and_order_through_any_selection(index):
    prepared = index.prepare({"1": "York is new, new", "2": {"york": 1.0}})
    for queries in (prepared, prepared.select(["2", "1"]), index.prepare(dict(prepared))):
        assert (queries["1"].text, queries["1"].sequence) == ("York is new, new", ["york", "new", "new"])
        assert queries["2"].sequence is None


def test_the_text_of_several_documents(index):
    assert index.text(["d002", "d001"]) == [index.text("d002"), index.text("d001")]
