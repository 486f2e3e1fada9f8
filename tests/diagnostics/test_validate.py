"""Implementations written apart from qlucene's, right and with planted faults, and real Anserini runs."""

import json
from collections import Counter
from math import exp, log, log2, log10

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.jvm.runtime import in_java, java_class


class Engine:
    """Ranks by the sum over the query's tokens of `term(engine, w, tf, dl)`."""

    def __init__(self, corpus):
        self.documents = {docno: Counter(text.split()) for docno, text in corpus.items() if text}
        self.cf = Counter(word for text in corpus.values() for word in text.split())
        self.df = Counter(word for counts in self.documents.values() for word in counts)
        self.tokens = self.cf.total()

    def p(self, word):
        return self.cf[word] / self.tokens

    def search(self, query, term, hits=40, tokens=list, final=lambda score, words: score, match=any):
        words = [word for word in tokens(query.split()) if word in self.cf]
        scores = {
            docno: final(sum(term(self, word, counts[word], counts.total()) for word in words), words)
            for docno, counts in self.documents.items()
            if match(counts[word] for word in words)
        }
        return sorted(scores.items(), key=lambda hit: -hit[1])[:hits]


def dirichlet(mu=1000):
    return lambda e, w, tf, dl: log((tf + mu * e.p(w)) / (dl + mu))


def jm(weight):
    return lambda e, w, tf, dl: log((1 - weight) * tf / dl + weight * e.p(w))


def terrier(mu):
    return lambda e, w, tf, dl: tf and log2(1 + tf / (mu * e.p(w))) + log2(mu / (dl + mu))


def bm25(k1, b):
    def term(e, w, tf, dl):
        idf = log(1 + (len(e.documents) - e.df[w] + 0.5) / (e.df[w] + 0.5))
        return idf * tf * (k1 + 1) / (tf + k1 * (1 - b + b * dl * len(e.documents) / e.tokens))

    return term


@pytest.fixture(scope="module")
def engine(corpus):
    return Engine(corpus)


@pytest.fixture
def write(engine, topics, tmp_path):
    """The engine's run as a file. `edit` changes each topic's hits; no `form` makes it an MS MARCO run."""

    def written(term, form=".4f", edit=list, **options):
        lines = [
            f"{qid} Q0 {docno} {rank} {score:{form}} theirs" if form else f"{qid}\t{docno}\t{rank}"
            for qid, query in topics.items()
            for rank, (docno, score) in enumerate(edit(engine.search(query, term, **options)), 1)
        ]
        (tmp_path / "run").write_text("\n".join(lines))
        return tmp_path / "run"

    return written


@pytest.fixture
def check(index, topics, write):
    return lambda term, model="dirichlet", **options: qlucene.validate(
        index, topics, model, write(term, **options)
    )


@pytest.mark.parametrize("form", [".2f", ".4f", ".6f", "g", "e", ".17g"])
def test_a_right_run_is_equal_however_it_is_rounded(check, form):
    assert check(dirichlet(), form=form).verdict == "equal"


def test_float32_arithmetic_is_equal(check):
    def term(e, w, tf, dl):
        return np.log((np.float32(tf) + np.float32(1000 * e.p(w))) / np.float32(dl + 1000))

    assert check(term, form=".9f").verdict == "equal"


def test_our_own_run_files_are_equal(sharded, topics, model, tmp_path):
    qlucene.write_run(sharded.search(topics, model), tmp_path / "run", "ours")
    assert qlucene.validate(sharded, topics, model, tmp_path / "run").verdict == "equal"


@pytest.mark.parametrize(
    "options, how",
    [
        ({"final": lambda score, words: score / len(words), "form": "g"}, "as in Indri"),
        ({"final": lambda score, words: score / log(2)}, "base 2"),
        ({"final": lambda score, words: score * log10(exp(1))}, "base 10"),
        ({"final": lambda score, words: score + 7 * len(words)}, "but for a constant"),
        ({"final": lambda score, words: score * len(words) + 1}, "a scale and a constant"),
        ({"final": lambda score, words: exp(score), "form": "e"}, "probabilities"),
        ({"form": None}, "no scores"),
    ],
)
def test_rank_equivalent_runs_pass(check, options, how):
    found = check(dirichlet(), **options)
    assert (found.verdict, found.ok) == ("rank-equivalent", True) and how in found.reason


@pytest.mark.parametrize(
    "term, model, verdict, variant, parameters",
    [
        (terrier(1000), "dirichlet", "variant", "Terrier's", {}),
        (jm(0.9), "jm", "variant", "reversed lambda", {}),
        (dirichlet(), "lucene-qld", "variant", "the textbook's", {}),
        (terrier(2500), "dirichlet", "parameter", "Terrier's", {"mu": 2500}),
        (dirichlet(1234), "dirichlet", "parameter", None, {"mu": 1234}),
        (dirichlet(1010), "dirichlet", "parameter", None, {"mu": 1010}),
        (jm(0.37), "jm", "parameter", None, {"lambda": 0.37}),
        (bm25(1.2, 0.4), "exact-bm25", "parameter", None, {"k1": 1.2}),
        (bm25(0.82, 0.68), "exact-bm25", "parameter", None, {"k1": 0.82, "b": 0.68}),
        (
            lambda e, w, tf, dl: tf * log(len(e.documents) / e.df[w]),
            "tfidf",
            "parameter",
            None,
            {"tf": "raw"},
        ),
    ],
)
def test_variants_are_named_and_parameters_estimated(check, term, model, verdict, variant, parameters):
    found = check(term, model)
    assert (found.verdict, found.variant, found.parameters, found.ok) == (verdict, variant, parameters, False)


def test_terrier_counts_a_repeated_query_term_once(check, topics):
    assert any(len(set(text.split())) < len(text.split()) for text in topics.values())
    found = check(terrier(2500), tokens=dict.fromkeys)
    assert (found.variant, found.parameters) == ("Terrier's", {"mu": 2500})


def test_a_run_without_scores_is_told_apart_too(check):
    assert check(terrier(1000), form=None).variant == "Terrier's"
    assert check(dirichlet(350), form=None).parameters == {"mu": pytest.approx(350, rel=0.05)}


FAULTS = {
    "p from df": {"term": lambda e, w, tf, dl: log((tf + 1000 * e.df[w] / e.df.total()) / (dl + 1000))},
    "add-one p": {
        "term": lambda e, w, tf, dl: log((tf + 1000 * (e.cf[w] + 1) / (e.tokens + 1)) / (dl + 1000))
    },
    "Laplace": {"term": lambda e, w, tf, dl: log((tf + 1) / (dl + len(e.cf)))},
    "no length": {"term": lambda e, w, tf, dl: log(tf + 1000 * e.p(w))},
    "length off by one in long documents": {
        "term": lambda e, w, tf, dl: dirichlet()(e, w, tf, dl + (dl > 99))
    },
    "tf capped": {"term": lambda e, w, tf, dl: dirichlet()(e, w, min(tf, 5), dl)},
    "absent terms skipped": {"term": lambda e, w, tf, dl: tf and dirichlet()(e, w, tf, dl)},
    "probabilities added": {"term": lambda e, w, tf, dl: exp(dirichlet()(e, w, tf, dl)), "form": "e"},
    "sign": {"final": lambda score, words: -score},
    "query tf ignored": {"tokens": dict.fromkeys},
    "last term lost": {"tokens": lambda words: words[:4]},
    "one score for long queries": {"final": lambda score, words: score * (len(words) < 5)},
    "underflow": {"final": lambda score, words: score if len(words) < 5 else -np.inf},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_in_the_scores_is_caught(check, fault):
    found = check(**{"term": dirichlet()} | FAULTS[fault])
    assert (found.verdict, found.analyzer_suspected) == ("different", False), found.reason
    assert found.counter_example.problem == "scores" and 1 <= len(found.counter_example.documents) <= 3


def test_usual_slips_are_named(check, index, topics):
    assert "counted once" in check(dirichlet(), tokens=dict.fromkeys).reason
    assert "departures: add-one p." in check(**FAULTS["add-one p"]).reason
    run = index.search(topics, "jm+rm3")
    assert "jm+rm3, with feedback" in qlucene.validate(index, topics, "jm", run).reason
    assert "another model, exact-bm25" in check(bm25(0.9, 0.4)).reason


def test_the_counter_example_is_a_pair_in_the_wrong_order(check, engine, topics):
    example = check(**FAULTS["no length"]).counter_example
    true = dict(engine.search(topics[example.qid], dirichlet(), hits=None))
    first, second = example.documents.itertuples()
    assert len(example.query) == 2 and first.score > second.score
    assert first.expected == pytest.approx(true[first.docno]) and true[first.docno] < true[second.docno]


@pytest.mark.parametrize("form", [".4f", None])
@pytest.mark.parametrize(
    "options, problem",
    [
        ({"edit": lambda hits: hits[:4] + hits[5:]}, "missing"),
        ({"match": all}, "missing"),
        ({"edit": lambda hits: hits[:20] if hits[0][1] < -15 else hits}, "missing"),
        ({"edit": lambda hits: [hits[5], *hits[:5], *hits[6:]]}, "order"),
    ],
)
def test_right_scores_with_the_wrong_hits_are_caught(check, options, problem, form):
    found = check(dirichlet(), form=form, **options)
    assert (found.verdict, found.counter_example.problem) == ("different", problem)


def test_a_partial_run_passes_only_when_declared(index, topics):
    reranked = index.search(topics, "bm25+rerank:dirichlet", 10)
    some = index.search({"q1": topics["q1"]}, "dirichlet")
    for run in (reranked, some):
        assert not qlucene.validate(index, topics, "dirichlet", run).ok
        assert qlucene.validate(index, topics, "dirichlet", run, partial=True).verdict == "equal"
    assert qlucene.validate(index, topics, "bm25+rerank:dirichlet", reranked).ok


def test_a_run_of_the_whole_collection_is_equal_and_says_so(check):
    found = check(dirichlet(), match=lambda counts: True, hits=300)
    assert found.verdict == "equal" and "--candidates all" in found.reason


def test_a_removed_query_passes_only_when_declared(index, topics):
    run = index.search(topics, "jm", 10, remove_query=True)
    assert "--remove-query" in qlucene.validate(index, topics, "jm", run).reason
    assert qlucene.validate(index, topics, "jm", run, remove_query=True).ok


@pytest.mark.parametrize(
    "options",
    [{"hits": 2, "final": lambda score, words: score / 3}, {"hits": 3, "form": None}, {"form": ".0f"}],
)
def test_too_little_to_decide_does_not_pass(check, options):
    found = check(dirichlet(), **options)
    assert (found.verdict, found.ok) == ("undecided", False)


def test_callables(index, topics, engine):
    def scorer(query, document, collection, mu=1000):
        p = {word: collection.cf[word] / collection.tokens for word in query}
        return sum(n * log((document[w] + mu * p[w]) / (document.total() + mu)) for w, n in query.items())

    assert qlucene.validate_scorer(index, topics, "dirichlet", scorer).verdict == "equal"
    assert qlucene.validate_scorer(index, topics, "dirichlet:mu=50", scorer).parameters == {"mu": 1000}
    assert qlucene.validate_scorer(index, topics, "dirichlet", lambda *_: np.nan).verdict == "different"
    for shape, verdict in (
        (list, "equal"),
        (dict, "equal"),
        (lambda hits: list(dict(hits)), "rank-equivalent"),
    ):

        def search(query, shape=shape):
            return shape(engine.search(query, jm(0.1)))

        assert qlucene.validate(index, topics, "jm", search).verdict == verdict


def anserini_run(index, topics, setter, path, hits=1000):
    """As `python -m pyserini.search.lucene` writes it."""
    with in_java("searching with Anserini"):
        searcher = java_class("io.anserini.search.SimpleSearcher")(str(index.paths[0]))
        getattr(searcher, setter[0])(*setter[1:])
        lines = [
            f"{qid} Q0 {hit.docid} {rank} {hit.score:.6f} Anserini\n"
            for qid, query in topics.items()
            for rank, hit in enumerate(searcher.search(query, hits), 1)
        ]
        searcher.close()
    path.write_text("".join(lines))
    return path


def assert_anserini_is_recognised(index, topics, path):
    run = anserini_run(index, topics, ("set_qld", 1000.0), path)
    equal = qlucene.validate(index, topics, "lucene-qld", run)
    assert equal.verdict == "equal" and equal.rounding == pytest.approx(1e-4, rel=0.2)
    assert qlucene.validate(index, topics, "dirichlet", run).variant == "Lucene's"
    assert qlucene.validate(index, topics, "lucene-qld:mu=1005", run).parameters == {"mu": 1000}
    run = anserini_run(index, topics, ("set_bm25", 0.82, 0.68), path)
    assert qlucene.validate(index, topics, "bm25:k1=0.82,b=0.68", run).verdict == "equal"
    assert qlucene.validate(index, topics, "bm25", run).parameters == {"k1": 0.82, "b": 0.68}


def test_anserinis_runs(index, topics, tmp_path):
    assert_anserini_is_recognised(index, topics, tmp_path / "run")


@pytest.mark.slow
def test_anserinis_runs_on_cacm(public, tmp_path):
    index, dataset = public("cacm")
    assert_anserini_is_recognised(index, dataset.topics, tmp_path / "run")


@pytest.mark.parametrize(
    "rows, message",
    [
        ([("q1", "nowhere", 1.0)], "no document with the id 'nowhere'"),
        ([("q99", "d1", 1.0)], "topics that the topics lack: 'q99'"),
        ([("q1", "d1", 1.0), ("q1", "d1", 0.5)], "twice"),
        ([], "no hits"),
    ],
)
def test_a_run_of_something_else_is_refused(index, topics, rows, message):
    with pytest.raises(QluceneError, match=message):
        qlucene.validate(index, topics, "jm", pd.DataFrame(rows, columns=["qid", "docno", "score"]))


def test_only_the_first_two_verdicts_exit_0(cli, write):
    line = "crosscheck --topics TOPICS --model dirichlet --format json --run"
    assert cli(line, write(dirichlet()))[0]["verdict"] == "equal"
    assert cli(line, write(dirichlet(), form=None))[0]["verdict"] == "rank-equivalent"
    assert cli(line, write(terrier(1000)), status=1)[0]["variant"] == "Terrier's"
    assert cli(line, write(dirichlet(500)), status=1)[0]["mu"] == 500
    shown = cli(line.replace("json", "text"), write(**FAULTS["Laplace"]), status=1)
    assert "different" in shown and "The smallest counter-example" in shown


def test_an_engine_on_the_export_is_equal(make_index, tmp_path):
    index = make_index({each.id: each.text for each in qlucene.read_documents(SAMPLE / "corpus.jsonl")}, 2)
    topics = qlucene.read_topics(SAMPLE / "topics.tsv")
    qlucene.export(index, tmp_path / "out", topics)
    documents, queries, terms, (totals,) = (
        list(map(json.loads, (tmp_path / "out" / name).read_text().splitlines()))
        for name in ("documents.jsonl", "queries.jsonl", "terms.jsonl", "statistics.json")
    )
    engine = Engine({each["id"]: each["contents"] for each in documents})
    assert {each["term"]: (each["cf"], each["df"]) for each in terms} == {
        w: (n, engine.df[w]) for w, n in engine.cf.items()
    }
    assert (totals["tokens"], totals["documents"]) == (engine.tokens, len(engine.documents))
    rows = [(each["id"], *hit) for each in queries for hit in engine.search(each["contents"], dirichlet())]
    run = pd.DataFrame(rows, columns=["qid", "docno", "score"])
    assert qlucene.validate(index, topics, "dirichlet", run).verdict == "equal"


def test_export_replaces_only_an_export(cli, tmp_path):
    cli("export --topics TOPICS --output", tmp_path / "out")
    cli("export --output", tmp_path / "out")
    (tmp_path / "out" / "mine.txt").write_text("keep")
    with pytest.raises(QluceneError, match="neither empty nor an earlier export"):
        cli("export --output", tmp_path / "out")
    assert (tmp_path / "out" / "mine.txt").read_text() == "keep"
