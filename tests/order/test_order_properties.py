"""+sdm, +bigram and +fields against their definitions, worked out from the documents' words alone."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlucene
from qlucene.models import Statistics, reference
from qlucene.models.windows import Match, Window

FIELDS = ("title", "text")
SMOOTHED = ["dirichlet", "dirichlet:mu=3", "jm", "jm:lambda=1", "twostage:mu=20,lambda=0.3", "absolute"]
WEIGHTS = [
    {},
    {"title": 3, "text": 1},
    {"title": 0.1, "text": 0.7},
    {"title": 0.3},
    {"title": 0, "text": 2},
    {"contents": 1, "title": 2},
]


def random_records(seed, count, words, longest):
    """Skewed words, empty fields, a word that only titles have, and a count too large for a byte."""
    random, chances = np.random.default_rng(seed), 1 / np.arange(1, words + 1)

    def text(most):
        size = random.integers(most) * (random.random() > 0.1)
        return " ".join(f"w{word}" for word in random.choice(words, size, p=chances / chances.sum()))

    records = {
        f"d{number}": {"title": text(5), "text": text(longest)} for number in random.permutation(count)
    }
    records["d0"]["title"] += f" w0 w{words}"
    records["d1"]["text"] += " w1 w0" * 300
    return records


@dataclass(eq=False)
class Case:
    records: dict
    words: int
    index: qlucene.Index
    sharded: qlucene.Index
    """With Lucene's positions, where the other has only the stored text."""

    def tokens(self, field):
        return [
            " ".join(each[f] for f in (FIELDS if field == "contents" else [field])).split()
            for each in self.records.values()
        ]


@pytest.fixture(
    scope="module", params=[(0, 6, 3, 12), (1, 150, 12, 40), (2, 4500, 60, 8)], ids=lambda each: str(each[1])
)
def case(request, index_records):
    records, common = random_records(*request.param), {"analysis": {"pretokenized": True}, "fields": FIELDS}
    sharded = index_records(records, shards=3, store_positions=True, store_text=False, **common)
    return Case(records, request.param[2], index_records(records, **common), sharded)


tokens_of = cache(Case.tokens)


@cache
def counted(case, field, feature):
    if not isinstance(feature, Window):
        return np.array([tokens.count(feature) for tokens in tokens_of(case, field)])
    possible = counted(case, field, feature.terms[0]) * counted(case, field, feature.terms[1])
    return np.array(
        [
            both and reference.window_count(feature, tokens)
            for tokens, both in zip(tokens_of(case, field), possible, strict=True)
        ]
    )


def expected_scores(case, model, weights, addition, query):
    """Every document's score, or -inf if a search cannot return it."""
    weights = {field: weight for field, weight in (weights or {"contents": 1}).items() if weight}

    def count(feature):
        return sum(weight * counted(case, field, feature) for field, weight in weights.items())

    length = sum(
        weight * np.array(list(map(len, tokens_of(case, field)))) for field, weight in weights.items()
    )
    distinct = np.array(
        [len(set().union(*each)) for each in zip(*(tokens_of(case, field) for field in weights), strict=True)]
    )

    def scores(features):
        tf = np.column_stack(list(map(count, features))).astype(float)
        statistics = Statistics(tf.sum(axis=0), (tf > 0).sum(axis=0), length.sum(), (length > 0).sum())
        evidence = reference.Evidence(features, 1, statistics, tf, length, length, distinct, 0)
        return reference.contributions(model, evidence)

    terms = [term for term in query.split() if count(term).any() or model.keeps_unknown_terms]
    if not terms:
        return np.full(len(length), -np.inf)
    each, pairs = scores(terms), list(pairwise(terms))
    total = each.sum(axis=1)
    if addition and addition.name == "sdm" and pairs:
        ordered = scores([Window(Match.ORDERED, *pair) for pair in pairs]).mean(axis=1)
        unordered = scores([Window(Match.UNORDERED, *pair, addition.window) for pair in pairs]).mean(axis=1)
        rest = 1 - addition.ordered - addition.unordered
        total = len(terms) * (
            rest * each.mean(axis=1) + addition.ordered * ordered + addition.unordered * unordered
        )
    elif addition and pairs:
        total = each[:, 0].copy()
        for column, pair in enumerate(pairs, 1):
            follows = count(Window(Match.ADJACENT, *pair)) / np.where(count(pair[0]) > 0, count(pair[0]), 1)
            total += np.log((1 - addition.weight) * np.exp(each[:, column]) + addition.weight * follows)
    if getattr(model, "prior", None) == "length":
        total += np.log(np.where(length > 0, length, 1) / length.sum())
    return np.where((length > 0) & (model.ranks_all | (sum(map(count, terms)) > 0)), total, -np.inf)


@st.composite
def systems(draw):
    """A model's string, the same without additions, its fields' weights, and whether it has word order."""
    order = draw(
        st.sampled_from(
            ["", "+sdm", "+sdm:ordered=0.3,unordered=0.4,window=3", "+bigram", "+bigram:weight=0.6"]
        )
    )
    others = (
        []
        if "bigram" in order
        else ["exact-bm25"]
        if order
        else ["exact-bm25", "mle", "tfidf", "tfidf:tf=raw"]
    )
    plain, weights = draw(st.sampled_from(SMOOTHED + others)), draw(st.sampled_from(WEIGHTS))
    keys = ["candidates=all", *(["oov=floor", "prior=length"] if plain in SMOOTHED else [])]
    for key in draw(st.lists(st.sampled_from(keys), unique=True)):
        plain += f",{key}" if ":" in plain else f":{key}"
    fields = (
        "+fields:" + ",".join(f"{field}={weight}" for field, weight in weights.items()) if weights else ""
    )
    return plain + order + fields, plain, weights, bool(order)


def queries(case):
    word = st.one_of(st.integers(0, 3), st.integers(0, case.words + 1)).map("w{}".format)
    return st.lists(word, min_size=1, max_size=6).map(" ".join)


@settings(max_examples=120)
@given(data=st.data())
def test_searches_reranks_and_shards_give_the_definitions_scores(case, data):
    (string, plain, weights, has_order), query = data.draw(systems()), data.draw(queries(case))
    k, docnos = data.draw(st.sampled_from([1, 10, 10_000])), list(case.records)
    addition = qlucene.parse_model(string).model.additions[-1] if has_order else None
    expected = expected_scores(case, qlucene.parse_model(plain).model, weights, addition, query)

    run = case.index.search({"q": query}, string, k)
    assert run["score"].tolist() == pytest.approx(np.sort(expected[expected > -math.inf])[::-1][:k], abs=2e-9)
    by_id = dict(zip(docnos, expected, strict=True))
    assert run["score"].tolist() == pytest.approx([by_id[docno] for docno in run["docno"]], abs=1e-9)
    assert case.sharded.search({"q": query}, string, k).equals(run)
    if len(run):
        assert case.sharded.score(query, run["docno"].tolist(), string) == pytest.approx(
            run["score"].to_numpy(), abs=1e-9
        )


@pytest.mark.parametrize(
    "string",
    [
        "twostage+sdm",
        "dirichlet+sdm+rm3",
        "jm+bigram+rm3",
        "jm:lambda=auto+fields:title=0.3,text=0.7+bigram",
        "exact-bm25+fields:title=2.5,text=1+sdm+rm3",
        "tfidf+fields:title=1+rm3",
        "dirichlet:mu=auto+fields:title=0.3,text=0.7",
        "spud+fields:title=0.3,text=1+neighbours+translation+sdm+rm3",
        "spud+neighbours+translation+bigram",
        "exact-bm25+fields:title=1+neighbours+translation",
        "lucene-qld+sdm",
        "lucene-qljm+sdm:ordered=0.3",
        "lucene-bm25+sdm",
        "lucene-qld+fields:title=0.3,text=1",
        "lucene-qljm+fields:title=2",
        "lucene-bm25+fields:title=3,contents=1",
    ],
)
def test_crosscheck_explain_batches_and_threads_agree(case, string):
    random, index = np.random.default_rng(1), case.sharded
    topics = {
        f"q{n}": " ".join(f"w{w}" for w in random.integers(0, case.words + 2, n % 5 + 1)) for n in range(12)
    }
    assert qlucene.crosscheck(index, topics, string, 20).ok
    run = index.search(topics, string, 20)
    assert run.equals(index.search(topics, string, 20, threads=2))
    qid, docno, score, _ = run.iloc[-1]
    assert (
        index.search({qid: topics[qid]}, string, 20).to_numpy().tolist()
        == run[run["qid"] == qid].to_numpy().tolist()
    )
    explained = qlucene.explain(index, topics[qid], docno, string)
    assert explained.scores[docno] == pytest.approx(score, rel=1e-5, abs=1e-6)
    assert explained.rows["contribution"].sum() == pytest.approx(score, rel=1e-5, abs=1e-6)
