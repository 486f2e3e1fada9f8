import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qlucene import QluceneError, parse_model
from qlucene.models import MODELS
from qlucene.models.lucene import stored_length
from qlucene.pipeline.parser import with_shared_keys


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("bm25", "lucene-bm25"),
        ("QLD:MU=1e+3", "lucene-qld:mu=1000"),
        ("qljm:lambda=.70", "lucene-qljm:lambda=0.7"),
        (" dirichlet : mu = auto , oov=floor ", "dirichlet:mu=auto,oov=floor"),
        ("jm+rm3", "jm+rm3"),
        ("bm25:b=1,k1=0+rm3:terms=20,filter=False", "lucene-bm25:b=1,k1=0+rm3:terms=20,filter=false"),
        ("qld+rerank:dirichlet:mu=5+rm3", "lucene-qld+rerank:dirichlet:mu=5+rm3"),
        ("dirichlet:prior=Ranks/a+b.tsv", "dirichlet:prior=Ranks/a+b.tsv"),
    ],
)
def test_strings_print_in_one_form_that_parses_back(typed, written):
    assert str(parse_model(typed)) == written
    assert parse_model(written) == parse_model(typed)


def test_defaults_are_those_of_anserini_and_the_literature():
    tuned = {name: {k: model().parameters()[k] for k in model().grid()} for name, model in MODELS.items()}
    assert tuned == {
        "lucene-bm25": {"k1": 0.9, "b": 0.4},
        "lucene-qld": {"mu": 1000},
        "lucene-qljm": {"lambda": 0.1},
        "dirichlet": {"mu": 1000},
        "jm": {"lambda": 0.1},
        "twostage": {"mu": "auto", "lambda": "auto"},
        "absolute": {"delta": 0.7},
        "spud": {"omega": 0.8, "lambda": 0},
        "mle": {},
        "neural": {},
        "exact-bm25": {"k1": 0.9, "b": 0.4},
        "tfidf": {},
    }


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("dirichelt", "unknown model 'dirichelt'; choose from: .*dirichlet, .*lucene-bm25"),
        ("", "unknown model"),
        ("dirichlet:nu=3", "unknown dirichlet parameter 'nu'; choose from: mu"),
        ("dirichlet:500", "key=value"),
        ("dirichlet:mu=1,000", "key=value"),
        ("dirichlet:mu=0", "mu must be a number from"),
        ("qld:mu=-5", "mu must be"),
        ("dirichlet:mu=nan", "mu must be"),
        ("dirichlet:mu=inf", "mu must be"),
        ("dirichlet:mu=1,mu=2", "given twice"),
        ("jm:lambda=0", "lambda must be"),
        ("qljm:lambda=1.5", "lambda must be"),
        ("qljm:lambda=auto", "lambda must be"),
        ("tfidf:tf=sqrt", "log or raw"),
        ("bm25:b=2", "b must be"),
        ("jm+rm3:docs=2.5", "whole number"),
        ("jm+rm3:filter=true", "Anserini's RM3"),
        ("jm+rocchio", r"unexpected \+rocchio"),
        ("jm+rm3+rm3", "unexpected"),
    ],
)
def test_mistakes_name_the_valid_choices(typed, message):
    with pytest.raises(QluceneError, match=message):
        parse_model(typed)


def test_keys_of_later_stages_are_prefixed():
    changed = parse_model("qld+rm3+rerank:jm").with_values({"mu": 5, "rm3.terms": 3, "rerank.lambda": 0.5})
    assert str(changed) == "lucene-qld:mu=5+rm3:terms=3+rerank:jm:lambda=0.5"


def test_a_shared_key_goes_to_the_models_that_have_it():
    models = with_shared_keys(["bm25", "jm", "mle:prior=uniform", "qld+rerank:jm"], {"prior": "length"})
    written = ["lucene-bm25", "jm:prior=length", "mle:prior=uniform", "lucene-qld+rerank:jm:prior=length"]
    assert list(map(str, models)) == written
    with pytest.raises(QluceneError, match=r"--prior applies only to these models: .*dirichlet"):
        with_shared_keys(["bm25"], {"prior": "length"})


def test_stored_lengths_are_lucenes():
    from qlucene.jvm.runtime import java_class

    small = java_class("lucene.util.SmallFloat")
    lengths = [*range(3000), *np.random.default_rng(0).integers(0, 2**31 - 1, 500).tolist()]
    assert stored_length(np.array(lengths)).tolist() == [
        small.byte4ToInt(small.intToByte4(n)) for n in lengths
    ]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("RRF( bm25 ; jm+rm3 )", "rrf(lucene-bm25;jm+rm3)"),
        (
            "sum(run:a b.txt; rrf(jm;mle)+rerank:jm)+rerank:mle",
            "sum(run:a b.txt;rrf(jm;mle)+rerank:jm)+rerank:mle",
        ),
        (
            "bm25+rerank:jm:depth=5,lambda=0.5,blend=.3+rm3",
            "lucene-bm25+rerank:jm:lambda=0.5,depth=5,blend=0.3+rm3",
        ),
        ("run:copy (2).txt+rerank:jm", "run:copy (2).txt+rerank:jm"),
        ("jm:prior=a;b).tsv", 'jm:prior="a;b).tsv"'),
        ("bm25:+rm3", "lucene-bm25+rm3"),
    ],
)
def test_pipelines_print_in_one_form_that_parses_back(typed, written):
    assert str(parse_model(typed)) == written
    assert parse_model(written) == parse_model(typed)


@given(st.text('ab1 ,+;()":=/.', min_size=1).filter(lambda name: name == name.strip()))
def test_any_file_name_survives_printing(name):
    quoted = '"{}"'.format(name.replace('"', '""'))
    pipeline = parse_model(f"rrf(run:{quoted};jm:prior={quoted}+rm3)+rerank:mle:prior={quoted}")
    assert parse_model(str(pipeline)) == pipeline
    assert pipeline.parameters()["2.prior"] == pipeline.parameters()["rerank.prior"] == name


@given(
    st.lists(st.sampled_from([*'();+:,=" ', "rrf", "jm", "run", "rerank", "rm3", "depth", "1"])).map("".join)
)
def test_any_string_parses_or_is_refused(text):
    try:
        pipeline = parse_model(text)
    except QluceneError:
        return
    assert parse_model(str(pipeline)) == pipeline


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("rrf(jm)", "two branches or more"),
        ("rrf(jm, bm25)", "unknown model 'jm, bm25'"),
        ("rrf(jm;bm25", "closing bracket"),
        ("rrf(jm;bm25)+rm3", r"expected \+rerank:MODEL or the end"),
        ("jm+rerank:rrf(jm;mle)", "no reranker"),
        ("jm:depth=5", "key of a rerank"),
        ("jm+rerank:jm:blend=2", "blend must be"),
        ("run:", "needs a file"),
        ('run:"a', "closing quotation mark"),
        ("rrf(" * 5000, "at most 100 stages"),
    ],
)
def test_mistakes_in_pipelines(typed, message):
    with pytest.raises(QluceneError, match=message):
        parse_model(typed)


def test_a_bare_key_names_it_in_every_part_and_an_address_in_one():
    pipeline = parse_model("rrf(qld+rm3;dirichlet)+rerank:dirichlet+rerank:twostage")
    assert pipeline.addresses("mu") == ["1.mu", "2.mu", "rerank.mu", "rerank.rerank.mu"]
    assert pipeline.addresses("rerank.mu") == ["rerank.mu"]
    assert pipeline.addresses("rm3.terms") == pipeline.addresses("terms") == ["1.rm3.terms"]


def test_a_shared_key_goes_to_the_last_stage_that_has_it():
    models = with_shared_keys(["jm+rerank:mle+rerank:dirichlet", "jm+rerank:bm25"], {"prior": "length"})
    written = ["jm+rerank:mle+rerank:dirichlet:prior=length", "jm:prior=length+rerank:lucene-bm25"]
    assert list(map(str, models)) == written
