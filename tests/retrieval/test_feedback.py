import math

import pandas as pd
import pytest

from qlucene import IndexOptions, QluceneError

FIVE = {"d1": "cat cat purr", "d2": "cat whiskers", "d3": "purr purr", "d4": "dog bark", "d5": "dog"}
MANY = FIVE | {f"filler{n}": f"filler{n} noise" for n in range(30)}


def test_rm3_by_hand_on_five_documents(make_index):
    index = make_index(FIVE, stemmer="none")
    first, second = 0.5 * 2 / 3 + 0.15, 0.5 / 2 + 0.15  # P(cat|d), and p(cat) is 0.3
    first, second = (likelihood**2 / (first**2 + second**2) for likelihood in (first, second))
    relevance = {"cat": first * 2 / 3 + second / 2, "whiskers": second / 2}  # purr is third
    expected = {term: 2 * 0.25 * p / sum(relevance.values()) for term, p in relevance.items()}
    expected["cat"] += 2 * 0.75
    model = "jm:lambda=0.5+rm3:terms=2,weight=0.75"
    assert index.plan("cat cat", model).queries["1"] == pytest.approx(expected)
    run = index.search("cat cat", model)
    assert run["docno"].tolist() == ["d1", "d2"]
    assert run["score"].iloc[1] == pytest.approx(
        expected["cat"] * math.log(0.4) + expected["whiskers"] * math.log(0.3)
    )


def test_anserinis_filter_leaves_nothing_of_five_documents_and_says_so(make_index, caplog):
    assert make_index(FIVE).search("cat", "qld+rm3")["docno"].tolist() == ["d1", "d2"]
    assert "feedback added no terms" in caplog.text


def test_stored_text_and_term_vectors_give_anserini_the_same_feedback(make_index):
    from_text = make_index(MANY).search("cat", "bm25+rm3")
    from_vectors = make_index(MANY, options=IndexOptions(store_text=False, store_docvectors=True)).search(
        "cat", "bm25+rm3"
    )
    assert from_text.equals(from_vectors) and "d3" in from_text["docno"].tolist()


def test_with_neither_only_exact_models_have_feedback(make_index):
    index = make_index(MANY, options=IndexOptions(store_text=False))
    assert "d3" in index.search("cat", "dirichlet+rm3")["docno"].tolist()
    with pytest.raises(QluceneError, match="--storeDocvectors"):
        index.search("cat", "qld+rm3")


@pytest.mark.parametrize("name", ["qld", "dirichlet", "exact-bm25"])
def test_judged_feedback_learns_from_the_relevant_documents_alone(make_index, name):
    index, model = make_index(MANY, stemmer="none"), f"{name}+rm3:judged=true"
    qrels = pd.DataFrame({"qid": "51", "docno": ["d4", "d1", "gone"], "label": [1, 0, 1]})
    queries = index.plan({"051": "cat", "52": "cat"}, model, qrels=qrels).queries
    assert queries["051"] == pytest.approx({"cat": 0.5, "dog": 0.25, "bark": 0.25})
    assert list(queries["52"]) == ["cat"]
    with pytest.raises(QluceneError, match="--qrels"):
        index.search("cat", model)


def test_a_removed_query_does_not_feed_back_into_itself(make_index):
    queries = make_index(FIVE, stemmer="none").plan({"d1": "cat"}, "jm+rm3", remove_query=True).queries
    assert set(queries["d1"]) == {"cat", "whiskers"}


@pytest.mark.parametrize("name", ["qld", "dirichlet"])
def test_chinese_text_gains_terms(make_index, name):
    documents = {"a": "信息检索模型", "b": "模型训练"} | {f"n{n}": f"天气{n}" for n in range(30)}
    assert make_index(documents, language="zh").search("检索", f"{name}+rm3")["docno"].tolist() == ["a", "b"]
