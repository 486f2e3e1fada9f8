import pandas as pd
import pytest

from qlucene.errors import QluceneError
from qlucene.formats.align import align_run, align_topics, match_ids


def qrels(*ids):
    return pd.DataFrame({"qid": ids, "docno": "d", "label": 1})


def test_leading_zeros_are_ignored_and_the_rest_is_reported(caplog):
    caplog.set_level("INFO", "qlucene")
    topics = {"051": "a", "7": "b", "unjudged": "c"}
    assert align_topics(topics, qrels("51", "007", "9")) == {"51": "a", "007": "b"}
    assert "1 topic without judgments ('unjudged')" in caplog.text
    assert "1 topic of the qrels ('9')" in caplog.text


def test_ids_that_differ_in_zeros_alone_stay_apart():
    assert match_ids(["7", "007"], ["007", "7"], "the run") == {"7": "7", "007": "007"}
    assert match_ids(["7", "007"], ["007"], "the run") == {"007": "007"}
    with pytest.raises(QluceneError, match="leading zeros"):
        match_ids(["07"], ["7", "007"], "the run")


def test_a_run_keeps_its_order_and_attributes():
    run = pd.DataFrame({"qid": ["03", "01", "01"], "docno": list("abc"), "score": 1.0, "rank": [0, 0, 1]})
    run.attrs["tag"] = "mine"
    aligned = align_run(run, qrels("1", "2", "4"))
    assert aligned[["qid", "docno"]].to_numpy().tolist() == [["1", "b"], ["1", "c"]]
    assert aligned.attrs == {"tag": "mine"}


def test_no_topic_in_common_shows_ids_from_each():
    with pytest.raises(QluceneError, match="no topic in common: '3', '4' against '1', '2'"):
        align_topics({"3": "a", "4": "b"}, qrels("1", "2"))


def test_numbering_that_looks_positional_is_refused():
    with pytest.raises(QluceneError, match="by position"):
        align_topics(dict.fromkeys(["1", "2", "4", "8"], "a"), qrels("1", "2", "3", "4"))
    with pytest.raises(QluceneError, match="by position"):
        match_ids(["001", "002", "004"], ["1", "2", "3"], "the run")


def test_a_missing_topic_and_an_unjudged_one_are_no_numbering():
    assert list(align_topics(dict.fromkeys(["1", "2", "99"], "a"), qrels("1", "2", "3"))) == ["1", "2"]


def test_a_run_may_lack_a_topic_and_have_an_unjudged_one():
    assert match_ids(["1", "3"], ["1", "2"], "the run") == {"1": "1"}


def test_a_prefix_that_only_one_side_has_is_ignored(caplog):
    caplog.set_level("INFO", "qlucene")
    assert match_ids(["MB001", "MB026"], ["26", "1"], "the run") == {"MB001": "1", "MB026": "26"}
    assert "topic 'MB001' is '1' in the qrels" in caplog.text
    assert match_ids(["26"], ["AR26"], "the run") == {"26": "AR26"}
    for ids, judged in [(["A1", "B1"], ["1"]), (["A1"], ["B1"])]:
        with pytest.raises(QluceneError, match="no topic in common"):
            match_ids(ids, judged, "the run")
