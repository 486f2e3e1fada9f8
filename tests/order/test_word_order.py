"""+sdm and +bigram: the definitions' examples, Indri's scores, and where positions come from."""

import pickle

import numpy as np
import pytest

import qlucene
from qlucene import Analysis, Bigram, IndexOptions, QluceneError, Unigram
from qlucene.engine import batch_ranker, snapshot_writer, window_counts
from qlucene.jvm.runtime import in_java, java_class, java_path
from qlucene.models import reference
from qlucene.models.windows import Match, Window

WINDOWS = [
    Window(Match.ORDERED, "a", "b"),
    Window(Match.UNORDERED, "a", "b", 8),
    Window(Match.ORDERED, "a", "a"),
    Window(Match.UNORDERED, "a", "a", 8),
    Window(Match.ADJACENT, "a", "a"),
]
EXAMPLES = {
    "a b a b": [2, 2, 0, 2, 0],
    "b a b": [1, 1, 0, 1, 0],
    "a a a": [0, 0, 1, 3, 2],
    "a x x x x x x b": [0, 1, 0, 1, 0],
    "a x x x x x x x b": [0, 0, 0, 1, 0],
    "b x x x x x x a a b": [1, 2, 1, 2, 1],
    "x " * 70_000 + "a b": [1, 1, 0, 1, 0],
}
CITIES = {
    "ordered": "New York is large",
    "reversed": "York is new and large",
    "stopped": "New, and then York: large",
    "empty": "",
}


def window_counts_of(index, windows, docnos):
    counts = index.fields.windows("contents").postings(windows)
    return counts[:, index.counts.locate(list(docnos))].toarray().T.tolist()


@pytest.fixture(scope="module")
def cities(make_index):
    return make_index(CITIES, language="en")


@pytest.mark.parametrize("positions", [False, True])
def test_windows_are_counted_as_indri_counts_them(make_index, positions):
    documents = {str(number): text for number, text in enumerate(EXAMPLES)}
    options = IndexOptions(Analysis(pretokenized=True), store_positions=positions, store_text=not positions)
    assert window_counts_of(make_index(documents, options=options), WINDOWS, documents) == list(
        EXAMPLES.values()
    )
    for text, counts in EXAMPLES.items():
        assert [reference.window_count(window, text.split()) for window in WINDOWS] == counts


def test_stop_words_and_unknown_terms_leave_no_gap(make_index, cities):
    from_lucene = make_index(
        CITIES, options=IndexOptions(Analysis("en"), store_positions=True, store_text=False)
    )
    for index in (cities, from_lucene):
        assert window_counts_of(index, [Window(Match.ORDERED, "new", "york")], CITIES) == [[1], [0], [1], [0]]
        run = index.search("new york", "dirichlet+sdm")
        assert run.equals(index.search("new and zzz york", "dirichlet+sdm"))
        assert run["docno"].iloc[-1] == "reversed"
        assert index.search("york new", "dirichlet+sdm")["docno"][0] == "reversed"


@pytest.mark.parametrize("addition", ["+sdm", "+bigram"])
def test_a_query_of_one_term_is_that_term_alone(cities, addition):
    assert cities.search("york", "jm" + addition)["score"].tolist() == pytest.approx(
        cities.search("york", "jm")["score"].tolist()
    )


def test_feedback_gives_the_whole_sdm_query_the_originals_share(cities):
    alone, expanded = (
        cities.plan("new york large", f"jm+sdm{more}").queries["1"] for more in ("", "+rm3:weight=0.6")
    )
    windows = [feature for feature in alone if isinstance(feature, Window)]
    assert len(windows) == 4 and sum(alone.values()) == pytest.approx(3)
    share = sum(expanded.values()) * 0.6 / 3
    assert [expanded[window] for window in windows] == pytest.approx(
        [share * alone[each] for each in windows]
    )


def test_an_explanation_lists_windows_beside_terms(cities):
    rows = qlucene.explain(cities, "york large", "ordered", "dirichlet+sdm").rows
    assert dict(zip(rows["term"], rows["tf"], strict=True)) == {
        "#1(york larg)": 1,
        "#uw8(york larg)": 1,
        "larg": 1,
        "york": 1,
    }


@pytest.mark.parametrize(
    ("model", "query", "message"),
    [
        ("mle+sdm", "a", "no meaning on mle"),
        ("tfidf+sdm", "a", "no meaning on tfidf"),
        ("exact-bm25+bigram", "a", "no meaning on exact-bm25"),
        ("qld+bigram", "a", "no meaning on lucene-qld"),
        ("jm+sdm+bigram", "a", "not both"),
        ("jm+sdm:ordered=0.6,unordered=0.5", "a", "more than 1"),
        ("qld+sdm:window=4", "a", "always 8"),
        ("qld+sdm+fields:contents=1", "a", "does not combine"),
        ("qld+sdm", "new york", "--storePositions"),
        ("jm+sdm", {"new": 1, "york": 2}, "weighted query"),
        ("jm+bigram", {"new": 1, "york": 2}, "weighted query"),
    ],
)
def test_what_has_no_meaning_is_refused(cities, model, query, message):
    with pytest.raises(QluceneError, match=message):
        cities.search({"q": query}, model)


def test_a_query_with_too_many_windows_is_refused(cities, monkeypatch):
    monkeypatch.setattr("qlucene.limits.QUERY_FEATURES", 6)
    with pytest.raises(QluceneError, match="at most 6 distinct terms and windows"):
        cities.search("new york large", "jm+sdm")


@pytest.mark.parametrize("model", ["jm+sdm", "jm+bigram", "jm:oov=floor+sdm", "jm:oov=floor+bigram"])
def test_queries_with_no_known_term_have_no_hits(cities, model):
    assert cities.search(["the", "zzz yyy", ""], model).empty


def test_without_positions_or_text_the_error_names_the_flag(make_index):
    index = make_index(CITIES, options=IndexOptions(store_text=False))
    with pytest.raises(QluceneError, match="rebuild it with --storePositions"):
        index.search("new york", "dirichlet+sdm")
    assert not list(index.paths[0].glob("*positions*/"))


def test_text_that_was_not_what_was_indexed_is_refused(make_index, monkeypatch):
    index = make_index({"1": "a b c", "2": "b c a"}, pretokenized=True)
    monkeypatch.setattr("qlucene.jvm.positions.text_of_raw", lambda raw: "a b b" if '"1"' in raw else "c c a")
    with pytest.raises(QluceneError, match="the very text that was indexed"):
        index.search("a b", "dirichlet+sdm")


@pytest.mark.parametrize("positions", [False, True])
def test_deleted_documents_have_no_windows(make_index, positions):
    documents, options = (
        {"0": "a b z", "1": "a b", "2": "b a c"},
        IndexOptions(Analysis(pretokenized=True), store_positions=positions),
    )
    path = make_index(documents | {f"x{n}": "x" for n in range(20)}, options=options).paths[0]
    with in_java("deleting"):
        folder = java_class("lucene.store.FSDirectory").open(java_path(path))
        writer = java_class("lucene.index.IndexWriter")(
            folder, java_class("lucene.index.IndexWriterConfig")()
        )
        writer.deleteDocuments(
            java_class("lucene.search.TermQuery")(java_class("lucene.index.Term")("id", "0"))
        )
        writer.close()
    index = qlucene.Index(path)
    assert index.reader.deleted == 1 and window_counts_of(index, WINDOWS[:2], "12") == [[1, 1], [0, 1]]
    if positions:
        assert qlucene.crosscheck(index, {"q": "a b"}, "lucene-bm25+sdm").ok


def test_small_pieces_and_a_full_cache_change_nothing(make_index, monkeypatch):
    random = np.random.default_rng(0)
    documents = {str(n): " ".join(random.choice(list("abcdef"), 30)) for n in range(200)}
    topics = {str(n): " ".join(random.choice(list("abcdef"), 4)) for n in range(20)}
    expected = make_index(documents, pretokenized=True).search(topics, "jm+sdm")
    monkeypatch.setattr(snapshot_writer, "PIECE", 300)
    monkeypatch.setattr(window_counts, "KEPT_POSTINGS", 500)
    monkeypatch.setattr(batch_ranker, "BATCH_POSTINGS", 2000)
    for positions in (False, True):
        index = make_index(
            documents, options=IndexOptions(Analysis(pretokenized=True), store_positions=positions)
        )
        assert index.search(topics, "jm+sdm", threads=2).equals(expected)


def test_positions_are_rebuilt_when_damaged_and_can_be_removed(make_index):
    index = make_index(CITIES, language="en")
    run, path = index.search("new york", "jm+sdm"), index.paths[0]
    (file,) = path.glob("qlucene-positions-*/positions")
    file.write_bytes(bytes(file.stat().st_size))
    assert qlucene.Index(path).search("new york", "jm+sdm").equals(run)
    assert file.parent in qlucene.remove_snapshots([path]) and not file.exists()


@pytest.mark.parametrize(
    ("analysis", "texts"),
    [
        *(
            ({"language": "zh", "granularity": unit}, ("信息检索模型很好", "模型检索信息很好"))
            for unit in ("bigram", "character", "word")
        ),
        ({"language": "pl"}, ("mamy duże zamki", "zamki duże mamy")),  # several lemmas at one position
        (
            {"language": "ar"},
            ("كتاب \u0640 جديد", "جديد كتاب قديم"),
        ),  # a lone tatweel is indexed as the empty term
    ],
)
@pytest.mark.slow
def test_both_sources_give_one_order_in_other_languages(make_index, analysis, texts):
    if analysis.get("granularity") == "word":
        pytest.importorskip("rjieba")
    documents, runs = {"same": texts[0], "other": texts[1]}, []
    for positions in (False, True):
        index = make_index(documents, options=IndexOptions(Analysis(**analysis), store_positions=positions))
        rows = qlucene.explain(index, texts[0], "same", "jm+sdm").rows
        assert (rows["tf"] > 0).all() and rows["term"].str.startswith("#1").any()
        runs.append(index.search(texts[0], "jm+sdm"))
    assert runs[0].equals(runs[1]) and runs[0]["docno"].tolist() == ["same", "other"]


def test_a_window_survives_the_trip_to_a_worker():
    window = pickle.loads(pickle.dumps(WINDOWS[1]))
    assert (window, window.terms, window.match, window.width) == ("#uw8(a b)", ("a", "b"), Match.UNORDERED, 8)


def test_the_bigram_by_hand_is_the_engines(make_index):
    assert Bigram.from_tokens("a b a c", weight=0.5).likelihood("a b") == 0.5 * (0.5 * 0.25 + 0.5 * 0.5)
    assert Bigram.from_tokens("a a a", weight=1).probability("a", "a") == 2 / 3
    assert Bigram.from_tokens("a b", weight=1).log_likelihood("b a") == -np.inf
    texts = {"1": "a a a b", "2": "b a c", "3": "c c"}
    background = Unigram.from_tokens(" ".join(texts.values()))
    by_hand = [
        Bigram.from_tokens(text, 0.2).smoothed("dirichlet:mu=2", background).log_likelihood("a a b c")
        for text in texts.values()
    ]
    scores = make_index(texts, pretokenized=True).score(
        "a a b c", list(texts), "dirichlet:mu=2+bigram:weight=0.2"
    )
    assert scores.tolist() == pytest.approx(by_hand)


def test_sdm_gives_indris_scores(collections, tmp_path):
    options = IndexOptions(Analysis(pretokenized=True))
    index = qlucene.build_index(collections / "vaswani/doc-text.trec.gz", tmp_path / "index", options)
    topics, model = (
        qlucene.read_topics(collections / "indri/vaswani.topics.tsv"),
        "dirichlet:score=cross-entropy+sdm",
    )
    file = collections / "indri/vaswani.sdm.run"
    both = qlucene.read_run(file).merge(index.search(topics, model, 100), on=["qid", "docno"])
    assert len(both) == 93 * 30 and (both["score_x"] - both["score_y"]).abs().max() < 5.001e-6
    assert qlucene.validate(index, topics, model, run=file).verdict == "equal"
    assert qlucene.validate(index, topics, "dirichlet+sdm", run=file).verdict == "rank-equivalent"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sdm", "bigram"), [("vaswani", 0.2370, 0.2296), ("cranfield", 0.2939, 0.2790)]
)
def test_ap_is_that_of_independent_implementations(public, name, sdm, bigram):
    index, dataset = public(name)
    for model, expected in {"dirichlet+sdm": sdm, "dirichlet+bigram": bigram}.items():
        found = qlucene.evaluate(index.search(dataset.topics, model), dataset.qrels, ["AP"])
        assert found["AP"] == pytest.approx(expected, abs=5e-5)
