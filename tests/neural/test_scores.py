"""Scores against one plain transformers call for each pair."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlucene
from qlucene import QluceneError
from qlucene.models.neural import PROMPT, Neural
from qlucene.neural.checkpoints import find_checkpoint, load

pytestmark = pytest.mark.slow
PRETRAINED = ["google/flan-t5-small", "distilbert/distilgpt2"]


def assert_plain(run, index, topics, plain):
    pairs = [(topics[qid], index.text(docno)) for qid, docno in zip(run["qid"], run["docno"], strict=True)]
    assert len(pairs) and run["score"].tolist() == pytest.approx(plain.scores(pairs), abs=1e-3)


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrained_models(make_index, plain, name, caplog):
    documents = {
        "short": "Bees make honey.",
        "braces": "Bees in {document} and {0} {{hives}}: 蜜蜂\nfly far.",
        "long": "Bees " + "dance, " * 600,
    }
    index, topics = make_index(documents), {"1": "What do bees make?", "2": "bees"}
    pairs = {"1": dict.fromkeys(documents, 1.0), "2": {"short": 1.0, "braces": 1.0}}
    assert_plain(index.rerank(topics, pairs, Neural(model=name)), index, topics, plain(name))
    assert "neural cut 1 of 3 documents to fit: 'long'" in caplog.messages

    tokenizer, theirs = load(find_checkpoint(name)).tokenizer, plain(name).tokenizer
    text, special = (
        "a </s> b<extra_id_0> <pad><|endoftext|> c",
        {*theirs.all_special_ids} - {2},
    )  # T5's unknown
    _, own, _ = tokenizer.context(PROMPT, text)
    *query, end = (token.id for token in tokenizer.target(PROMPT, text))
    assert special.isdisjoint([*own, *query]) and end == theirs.eos_token_id
    assert "extra_id_0>" in theirs.decode(own)


@pytest.mark.parametrize("kind", ["t5", "bart", "gpt2", "mistral"])
def test_any_batch_of_any_architecture(index, topics, tiny, plain, kind):
    docnos = sorted(set(index.search(topics, "lucene-bm25", 2)["docno"]))

    @settings(max_examples=6)
    @given(
        st.dictionaries(
            st.sampled_from(list(topics)), st.sets(st.sampled_from(docnos), min_size=1), min_size=1
        )
    )
    def check(hits):
        qlucene.remove_neural_scores()
        run = {qid: dict.fromkeys(sorted(own), 1.0) for qid, own in hits.items()}
        assert_plain(index.rerank(topics, run, Neural(model=tiny(kind))), index, topics, plain(tiny(kind)))

    check()
    one_document = {qid: {docnos[0]: 1.0} for qid in topics}  # more targets than a batch holds
    assert_plain(
        index.rerank(topics, one_document, Neural(model=tiny(kind))), index, topics, plain(tiny(kind))
    )


def test_a_query_needs_text_but_no_known_term(index, tiny, plain, caplog):
    topics, model = {"1": "to be or not", "2": " "}, Neural(model=tiny("t5"))
    first, second = index.search("bees", "lucene-bm25", 2)["docno"]
    run = index.rerank(topics, {qid: {first: 2.0, second: 1.0} for qid in topics}, model)
    assert_plain(run[:2], index, topics, plain(tiny("t5")))
    assert run["score"][2:].tolist() == [2, 1]
    with pytest.raises(QluceneError, match="needs a query's text"):
        index.score({"bees": 2}, [first], model)


def test_a_query_is_never_cut(index, tiny):
    with pytest.raises(QluceneError, match=r"topic long: .* no room for a document"):
        index.search({"long": "bees " * 96}, f"bm25+rerank:neural:model={tiny('gpt2')}")


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_empty_and_equal_documents(make_index, tiny, kind):
    index = make_index({"a": "honey bees", "b": "honey bees", "empty": ""})
    a, b, empty = index.score("bees", ["a", "b", "empty"], Neural(model=tiny(kind)))
    assert a == b != empty < 0


def test_a_masked_model_is_refused(index, tiny):
    with pytest.raises(QluceneError, match="does not predict each token from those before it"):
        index.search("bees", f"bm25+rerank:neural:model={tiny('bert')}")
