"""One suite for every exact model, on random collections indexed by real Lucene."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product
from unittest.mock import patch

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qlucene import Terms, parse_model
from qlucene.engine import impacts, ordering
from qlucene.engine.size_classes import SizeClasses
from qlucene.models import JelinekMercer, LanguageModel, reference
from qlucene.models.base import Curve, gain
from qlucene.ranking import best_first

LANGUAGE_MODELS = [
    *(
        "dirichlet",
        "dirichlet:mu=0.01",
        "dirichlet:mu=1e9",
        "dirichlet:mu=auto",
        "jm",
        "jm:lambda=0.7",
        "jm:lambda=1",
    ),
    *(
        "jm:lambda=1e-12",
        "jm:lambda=auto",
        "twostage",
        "twostage:mu=20,lambda=0.3",
        "absolute",
        "absolute:delta=1",
        "mle",
    ),
]
BASELINES = ["exact-bm25", "exact-bm25:k1=0", "exact-bm25:k1=3,b=1", "tfidf", "tfidf:tf=raw"]


def random_documents(seed, count, words, longest):
    """Skewed words, empty and identical documents, and counts too large for a byte or for a posting."""
    random = np.random.default_rng(seed)
    chances = 1 / np.arange(1, words + 1)
    lengths = random.integers(0, longest, count) * (random.random(count) > 0.05)
    tokens = random.choice([f"w{word}" for word in range(words)], lengths.sum(), p=chances / chances.sum())
    texts = [" ".join(part) for part in np.split(tokens, np.cumsum(lengths)[:-1])]
    for target in random.integers(0, count, count // 5):
        texts[target] = texts[random.integers(count)]
    for tf in (254, 255, 256, 65_535, 70_000)[: seed % 6]:
        texts[random.integers(count)] += f" w{random.integers(4)}" * tf
    texts[0] += " w0"
    return {f"d{number}": text for number, text in zip(random.permutation(count), texts, strict=True)}


@dataclass
class Case:
    index: object
    documents: dict
    words: int
    prior: object


# The last two span several of the kernel's blocks; one has ties everywhere.
SHAPES = [
    (0, 1, 3, 4),
    (1, 7, 4, 6),
    (5, 64, 10, 30),
    (3, 700, 200, 90),
    (6, 9000, 12, 5),
    (11, 17_000, 3000, 25),
]


@pytest.fixture(scope="module", params=SHAPES, ids=lambda shape: f"{shape[1]}-documents")
def case(request, make_index, tmp_path_factory):
    documents = random_documents(*request.param)
    random, prior = np.random.default_rng(0), tmp_path_factory.mktemp("prior") / "weights.tsv"
    weights = np.exp(random.normal(0, 3, len(documents))) * (random.random(len(documents)) > 0.1)
    weights[0] = 1
    prior.write_text(
        "".join(f"{docno}\t{weight}\n" for docno, weight in zip(documents, weights, strict=True))
    )
    return Case(make_index(documents, pretokenized=True), documents, request.param[2], prior)


@st.composite
def queries(draw, words):
    word = st.one_of(st.integers(0, 5), st.integers(0, words + 2)).map("w{}".format)
    repeated = st.lists(word, min_size=1, max_size=40).map(" ".join)
    return draw(st.one_of(repeated, st.dictionaries(word, st.floats(1e-3, 50), min_size=1, max_size=8)))


@st.composite
def exact_models(draw, prior):
    model = parse_model(
        draw(st.sampled_from(LANGUAGE_MODELS + BASELINES)) + draw(st.sampled_from(["", "", "+rm3"]))
    )
    keys = {"candidates": ["matching", "all"]}
    if isinstance(model.model, LanguageModel):
        keys |= {"oov": ["drop", "floor"], "prior": ["none", "uniform", "length", str(prior)]}
    return model.with_values({key: draw(st.sampled_from(values)) for key, values in keys.items()})


@settings(max_examples=150)
@given(data=st.data())
def test_the_kernel_finds_the_references_top_k(case, data):
    query, model = data.draw(queries(case.words)), data.draw(exact_models(case.prior))
    k = data.draw(st.sampled_from([1, 3, 10, 100, 1000, 10**6]))
    with patch("qlucene.engine.dense.ROW_COST", data.draw(st.sampled_from([0, 0.6, math.inf]))):
        run = case.index.search({"q": query}, model, k)

    docnos, plan = np.array(sorted(case.documents), object), case.index.plan({"q": query}, model)
    (evidence,) = plan.evidence([docnos])
    scores = reference.score(plan.models[0], evidence)
    eligible = (
        np.isfinite(scores)
        & (evidence.tf.any(axis=1) | (model.model.candidates == "all"))
        & bool(len(evidence.terms))
    )
    assert run["score"].to_numpy() == pytest.approx(
        np.sort(scores[eligible])[::-1][:k], abs=1.1e-9, rel=1e-14
    )
    found = np.searchsorted(docnos, run["docno"].to_numpy())
    assert run["score"].to_numpy() == pytest.approx(scores[found], abs=1e-9, rel=1e-14)
    assert eligible[found].all() and run["docno"].is_unique and run["rank"].tolist() == list(range(len(run)))
    order = list(zip(-np.rint(run["score"] / 1e-9), run["docno"], strict=True))
    assert order == sorted(order)
    assert run["docno"].tolist() == case.index.search({"q": query}, model, 10**6)["docno"].tolist()[:k]


def test_the_evidence_is_what_the_documents_hold(case):
    counts = [Counter(text.split()) for text in case.documents.values()]
    whole = Counter(word for count in counts for word in count.elements())
    terms = sorted(whole)[:50]
    plan = case.index.plan({"q": " ".join(terms)}, "dirichlet")
    (evidence,) = plan.evidence([list(case.documents)])
    assert evidence.tf.tolist() == [[count[term] for term in terms] for count in counts]
    assert evidence.length.tolist() == [count.total() for count in counts]
    assert evidence.distinct.tolist() == list(map(len, counts))
    assert evidence.statistics.cf.tolist() == [whole[term] for term in terms]
    assert evidence.statistics.df.tolist() == [sum(term in count for count in counts) for term in terms]
    assert (evidence.statistics.tokens, evidence.statistics.documents) == (
        whole.total(),
        sum(map(bool, counts)),
    )
    assert case.index.term_counts(case.index.counts.require(list(case.documents)[:200])) == counts[:200]


@pytest.mark.parametrize("spec", LANGUAGE_MODELS)
def test_each_documents_probabilities_sum_to_one(case, spec):
    plan = case.index.plan(Terms.fromkeys(case.index.counts.vocabulary(), 1.0), spec)
    (evidence,) = plan.evidence([[docno for docno, text in case.documents.items() if text][:50]])
    assert np.exp(reference.contributions(plan.models[0], evidence)).sum(axis=1) == pytest.approx(1)


@pytest.fixture(scope="module")
def rising(make_index):
    documents = {f"tf{tf:02}": "a " * tf + "b " * (30 - tf) for tf in range(1, 30)}
    return make_index(documents | {"other": "c " * 90_000}, pretokenized=True)


@pytest.mark.parametrize(
    "spec",
    [
        "dirichlet",
        "jm",
        "twostage",
        "absolute",
        "mle",
        "exact-bm25",
        "tfidf",
        "tfidf:tf=raw",
        "qld:mu=5",
        "qljm",
        "bm25",
    ],
)
def test_a_score_rises_with_tf(rising, spec):
    run = rising.search("a", spec).sort_values("docno")
    assert len(run) == 29 and (np.diff(run["score"]) > 0).all()


@settings(max_examples=20)
@given(data=st.data())
def test_the_three_score_forms_rank_alike(case, data):
    query = data.draw(queries(case.words))
    model = data.draw(exact_models(case.prior).filter(lambda model: isinstance(model.model, LanguageModel)))
    likelihood, cross, kl = (
        case.index.search({"q": query}, model.with_values({"score": form}), 50)
        for form in ("likelihood", "cross-entropy", "kl")
    )
    assert likelihood["docno"].tolist() == cross["docno"].tolist() == kl["docno"].tolist()
    weights = case.index.plan({"q": query}, model).queries["q"].values()
    entropy = -sum(weight / sum(weights) * math.log(weight / sum(weights)) for weight in weights)
    assert cross["score"].to_numpy() * sum(weights) == pytest.approx(likelihood["score"].to_numpy())
    assert kl["score"].to_numpy() == pytest.approx(cross["score"].to_numpy() + entropy)
    reranked = case.index.rerank({"q": query}, kl, model.with_values({"score": "kl"}))
    assert reranked["score"].to_numpy() == pytest.approx(kl["score"].to_numpy(), abs=1e-6)


@pytest.mark.parametrize(
    "spec", ["dirichlet", "twostage+rm3", "exact-bm25", "qld", "bm25+rm3", "qljm+rerank:jm"]
)
def test_batches_single_queries_and_threads_give_the_same_bits(case, spec):
    random = np.random.default_rng(1)
    topics = {
        f"q{n}": " ".join(f"w{w}" for w in random.integers(0, case.words + 1, n % 9 + 1)) for n in range(20)
    }
    batch = case.index.search(topics, spec, 30)
    assert batch.equals(case.index.search(topics, spec, 30, threads=2))
    singles = [
        row for qid in topics for row in case.index.search({qid: topics[qid]}, spec, 30).to_numpy().tolist()
    ]
    assert batch.to_numpy().tolist() == singles


@pytest.mark.parametrize("spec", ["twostage", "jm:lambda=auto,prior=length,candidates=all"])
@pytest.mark.parametrize("cells", [1, 100, 10**6])
def test_each_query_of_a_batch_ranks_by_its_own_lambda(case, monkeypatch, spec, cells):
    monkeypatch.setattr("qlucene.engine.tables._CELLS", cells)
    random = np.random.default_rng(2)
    topics = {f"q{n}": " ".join(f"w{w}" for w in random.integers(0, 9, n % 5 + 1)) for n in range(12)}
    run = case.index.search(topics, spec, 20)
    for qid, value in run.attrs["estimates"]["lambda"].items():
        alone = case.index.search({qid: topics[qid]}, parse_model(spec).with_values({"lambda": value}), 20)
        assert run[run["qid"] == qid].to_numpy().tolist() == alone.to_numpy().tolist()


def test_a_subclass_may_put_its_estimated_lambda_anywhere(case):
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Discounted(JelinekMercer):
        def counted(self, tf):
            return np.maximum(tf - self.lambda_, 0)

    topics, model = {"a": "w0", "b": "w0 w1 w2"}, Discounted(lambda_="auto")
    run = case.index.search(topics, model, 5)
    assert run["score"].tolist() == pytest.approx(case.index.rerank(topics, run, model)["score"].tolist())


@pytest.mark.parametrize("wanted", [1, 3, 400])
def test_few_or_many_documents_have_their_own_counts(case, wanted):
    docnos = np.random.default_rng(wanted).choice(list(case.documents), wanted).tolist()  # some of them twice
    terms = [*case.index.counts.vocabulary()[::7], "w0", "unknown"]
    held = [Counter(case.documents[docno].split()) for docno in docnos]
    found = case.index.counts.counts(case.index.counts.require(docnos), terms)
    assert found.tolist() == [[own[term] for term in terms] for own in held]


@pytest.mark.parametrize(
    "spec", ["dirichlet", "jm:oov=floor", "spud", "mle", "jm:prior=length", "jm:score=kl", "twostage", "qld"]
)
def test_a_lone_text_ranks_as_it_does_in_a_batch(case, caplog, spec):
    def searched(topics):
        caplog.clear()
        with caplog.at_level("INFO", "qlucene"):
            run = case.index.search(topics, spec, 5)
        return run, [note for note in caplog.messages if "dropped" in note or "no hits" in note]

    for text in ("w0", "w1 w0 w1 w2", "w2 unknown w0 a w0", "unknown", ""):
        (alone, notes), (listed, listed_notes) = searched(text), searched([text])
        assert alone.equals(listed) and alone.attrs == listed.attrs and notes == listed_notes


@pytest.mark.parametrize("curve", Curve)
def test_a_rough_gain_is_within_its_stated_error(curve):
    random = np.random.default_rng(0)
    f, c = np.exp(random.uniform(-3, 12, 3000)), np.exp(random.uniform(-30, 30, 3000))
    f[:10], c[5:20] = 0, 0
    classes = SizeClasses(np.arange(len(c)), c, c, ascending=True)
    (levels,) = impacts.model_levels(curve, f, c[None], classes)
    for s in (1.0, 1e3, 1e13):
        level = impacts.term_level(levels, s) + levels.of_tf + levels.of_class
        rough = np.array([impacts.gain_at(levels.gains, each) for each in level])
        errors = rough - gain(curve.value, f, c, s)
        for largest in np.quantile(rough, [0.01, 0.3, 0.6, 1]):
            assert np.ptp([0, *errors[rough <= largest]]) <= impacts.rough_error(levels, largest)


def test_the_kernel_orders_hits_as_every_ranking_does():
    in_kernel, random = numba.njit(ordering.best_first.py_func), np.random.default_rng(0)
    for size, clusters, reach, jitter in product(
        (0, 9, 150, 3000), (1, 40, 10**4), (1, 1e8, 1e15), (0, 3e-9, 1e-4)
    ):
        scores = random.choice(random.normal(0, reach, clusters), size) + random.uniform(0, jitter, size)
        scores[1::3] -= scores[1::3].round()  # near 0, beside large ones
        scores[::11], ids = -np.inf, random.permutation(5000)
        expected = [slot for slot in best_first(scores, ids[:size]) if slot % 11]
        assert in_kernel(scores, np.arange(size), ids).tolist() == expected


def test_a_new_smoothing_method_is_one_small_class(case):
    @dataclass(frozen=True, kw_only=True, repr=False)
    class WittenBell(LanguageModel):
        name = "witten-bell"

        def mix(self, length, distinct):
            return 1 / (length + distinct), distinct / (length + distinct)

    run = case.index.search("w0", WittenBell(), 5)
    counts = [Counter(case.documents[docno].split()) for docno in run["docno"]]
    p = sum(text.split().count("w0") for text in case.documents.values()) / case.index.statistics()["tokens"]
    expected = [math.log((count["w0"] + len(count) * p) / (count.total() + len(count))) for count in counts]
    assert run["score"].tolist() == pytest.approx(expected)
    assert case.index.score("w0", run["docno"].tolist(), WittenBell()) == pytest.approx(expected)


@pytest.mark.parametrize("spec", ["dirichlet", "absolute", "exact-bm25", "mle", "jm+rm3"])
def test_the_narrow_postings_of_a_huge_index_give_the_same_run(make_index, monkeypatch, spec):
    documents, topics = random_documents(4, 300, 400, 150), {"frequent": "w0 w1 w3", "rare": "w2 w90 w300"}
    documents["burst"] = "w300 " * 15 + "w90 " * 40
    wide = make_index(documents).search(topics, spec, 20)
    for module in ("snapshot_writer", "snapshot"):
        monkeypatch.setattr(f"qlucene.engine.{module}.tf_bits", lambda documents: 4)
    narrow = make_index(documents)
    assert narrow.snapshots[0].postings.bits == 4 and narrow.search(topics, spec, 20).equals(wide)
