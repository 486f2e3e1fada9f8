"""A grid that is measured by counting has the very scores of its searches."""

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene.evaluation.evaluator import Evaluator
from qlucene.experiments import counting
from qlucene.experiments.tuning import sweep
from qlucene.pipeline.parser import parse_model
from qlucene.pipeline.runner import Runner

MODELS = (
    "lucene-qld:mu=3 lucene-qld:mu=1000.1 lucene-qld:mu=auto lucene-qljm:lambda=0.1 lucene-qljm:lambda=0.95 "
    "lucene-qljm:lambda=1 dirichlet:mu=5 dirichlet:mu=1e9 jm:lambda=0.5 jm:lambda=1 absolute spud exact-bm25 "
    "exact-bm25:k1=0 exact-bm25:b=1 tfidf twostage:lambda=0.3 dirichlet:prior=length"
)
MEASURES = ("AP", "nDCG@5", "Bpref", "NumRet", "Judged@10", "P(judged_only=True)@3")


@pytest.mark.parametrize(("seed", "words"), [(0, 12), (1, 60)])
def test_counting_agrees_with_searching_among_ties_and_self_hits(tmp_path, seed, words):
    random = np.random.default_rng(seed)

    def text(most):
        return " ".join(f"w{word}" for word in random.zipf(1.3, random.integers(most)) % words)

    documents = {f"d{number}": text(12) for number in random.permutation(150)}
    topics = {f"d{number}": f"{text(6)} unknown" for number in range(25)}
    qrels = {
        qid: {f"d{number}": int(random.integers(3)) for number in random.choice(160, 20)} for qid in topics
    }
    index = qlucene.build_index(documents, tmp_path / "index")
    request = index.request(topics, 40, threads=2, remove_query=list(topics)[::2], qrels=qrels)
    pipelines = list(map(parse_model, MODELS.split()))
    evaluator = Evaluator(request.qrels, MEASURES)
    assert counting.is_countable(Runner(index, request), evaluator, pipelines)
    searched = [evaluator.of_valid(Runner(index, request).run(each)) for each in pipelines]
    for measure in evaluator.measures:
        expected = pd.DataFrame({place: scores[measure] for place, scores in enumerate(searched)})
        pd.testing.assert_frame_equal(sweep(index, request, pipelines, measure), expected, check_exact=True)


@pytest.mark.parametrize(
    "model", ["lucene-bm25", "jm+rm3", "jm+rerank:dirichlet", "twostage:lambda=auto", "mle"]
)
def test_other_pipelines_are_searched(model):
    assert not counting._is_sum(parse_model(model))
