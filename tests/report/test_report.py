from dataclasses import replace
from pathlib import Path

import ir_measures
import lxml.html
import matplotlib
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import qlucene
from qlucene.cli import app
from qlucene.experiments import curves
from qlucene.jvm import search
from qlucene.report import figures, overview, rankings
from qlucene.report.summaries import collections_table
from qlucene.report.tables import MEAN

NO_FONT_HAS = "\N{CUNEIFORM SIGN A}"


@pytest.fixture(scope="module")
def sample(setup):
    return qlucene.compare("sample", ["bm25", "qld", "qld+rerank:dirichlet"], setup=setup).results[0]


def assert_accounts_add_up(result, view):
    """Every hit is the run's, and its parts add up to the score that the search gave it."""
    for place, name in enumerate(view["systems"]):
        for topic in view["topics"]:
            top = result.runs[name].query("qid == @topic['id'] and rank < 10")
            hits = topic["rankings"][place]["hits"]
            assert [view["documents"][hit[0]][0] for hit in hits] == top["docno"].tolist()
            totals = [(hit[2] + hit[3] + sum(hit[6::3])) / view["units"] for hit in hits]
            assert totals == pytest.approx(top["score"].tolist(), abs=0.006), name


@pytest.mark.parametrize(
    ("models", "tuning"),
    [
        (["bm25", "qld+rm3", "qljm", "qld+rerank:jm:score=kl,prior=length", "mle", "tfidf"], None),
        (["twostage", "absolute:oov=floor,candidates=all", "dirichlet+rm3:judged=true"], None),
        (["qld", "dirichlet"], qlucene.TuningPlan({"mu": [1, 30, 5000]})),
    ],
)
def test_contributions_add_up_to_the_scores_of_the_runs(setup, monkeypatch, models, tuning):
    monkeypatch.setattr(rankings, "MOST_TERMS", 2)
    (result,) = qlucene.compare("sample", models, setup=setup, tuning=tuning).results
    view = rankings.topic_view(result, "AP")
    assert len(view["topics"]) == 20
    assert_accounts_add_up(result, view)


def test_a_capped_page_keeps_the_topics_that_differ_most(sample, monkeypatch):
    values = sample.scores.of("AP")
    changes = values.drop(columns="lucene-bm25").sub(values["lucene-bm25"], axis=0)
    extremes = {own.idxmax() for side in (changes, -changes) for _, own in side.items() if own.max() > 0}
    spread = values.max(axis=1) - values.min(axis=1)
    kept = {}
    for hits in (1, 180):
        monkeypatch.setattr(rankings, "HITS", hits)
        kept[hits] = {topic["id"] for topic in rankings.topic_view(sample, "AP")["topics"]}
    assert kept[1] == extremes < kept[180]
    assert len(kept[180]) <= 6
    assert spread[list(kept[180] - extremes)].min() >= spread.drop(list(kept[180])).max()


@pytest.mark.parametrize(("measure", "level"), [("AP", 1), ("AP(rel=2)", 2)])
def test_precision_by_recall_is_that_of_ir_measures(sample, measure, level):
    names = {"qid": "query_id", "docno": "doc_id", "label": "relevance"}
    run = sample.runs["lucene-qld"].assign(score=lambda run: -run["rank"].astype(float)).rename(columns=names)
    qrels = sample.collection.qrels.rename(columns=names)
    for recall, value in curves.precision_recall(sample, measure)["lucene-qld"].items():
        assert value == pytest.approx((ir_measures.IPrec(rel=level) @ recall).calc_aggregate(qrels, run))


def test_curves_and_breakdowns_pass_through_the_values_of_the_table(sample):
    table = sample.scores.summary.query("measure == 'AP'").set_index("model")["value"]
    collection, models = curves.sampled(sample.collection, 0), curves.plain_models(sample.models.values())
    swept = qlucene.sensitivity(collection, curves.varying(models, "mu"), measure="map")
    assert list(swept) == ["lucene-qld", "dirichlet"]
    assert swept.loc[1000, "lucene-qld"] == pytest.approx(table["lucene-qld"])
    assert swept["dirichlet"].nunique() > 1
    (breakdown,) = curves.breakdowns(sample, collection, models)
    ends = breakdown.effects.iloc[-1][["before", "value"]].tolist()
    assert ends == pytest.approx(swept.loc[1000].tolist())


@pytest.mark.parametrize("kind", ["plain", "tuned", "self-hits removed"])
def test_a_breakdown_is_what_a_crosscheck_of_its_sample_gives(setup, monkeypatch, kind):
    """It starts from the table's run only where that is the model's whole search."""
    dataset = replace(qlucene.load_dataset("sample"), remove_query=True)  # as in BEIR, with such hits or not
    if kind == "self-hits removed":
        names = dataset.qrels[dataset.qrels["label"] > 0].groupby("qid")["docno"].first().drop_duplicates()
        qrels = dataset.qrels.assign(qid=dataset.qrels["qid"].map(names)).dropna()
        topics = {name: dataset.topics[qid] for qid, name in names.items()}
        dataset = replace(dataset, topics=topics, qrels=qrels)
    tuning = qlucene.TuningPlan({"mu": [1, 5]}) if kind == "tuned" else None
    (result,) = qlucene.compare(dataset, "qld", "AP", tuning=tuning, setup=setup).results
    monkeypatch.setattr(curves, "MOST_TOPICS", 6)
    few = curves.sampled(result.collection, 0)
    check = qlucene.crosscheck(
        few.index, few.request.queries, qrels=few.qrels, measures="AP", remove_query=few.request.excluded
    )
    if kind == "plain":
        monkeypatch.setattr(search, "top", lambda *given: pytest.fail("searched again"))
    (breakdown,) = curves.breakdowns(result, few, curves.plain_models(result.models.values()))
    pd.testing.assert_frame_equal(breakdown.steps, check.departures.steps, check_exact=True)
    pd.testing.assert_frame_equal(breakdown.effects, check.departures.effects, check_exact=True)


def test_the_reports_curve_is_of_all_topics(sample, monkeypatch, tmp_path):
    monkeypatch.setattr(curves, "MOST_TOPICS", 6)
    gallery = overview._Gallery(tmp_path, lambda kind, values, *more: values)
    ((curve, best),) = (each.values() for each in overview._collection(sample, gallery, 1)["sensitivity"])
    curve = next(drawn for entry, drawn in gallery._added if entry is curve)[""]
    assert best.frame["best AP"].tolist() == curve.max().tolist()
    assert curve.loc[1000, "lucene-qld"] == pytest.approx(sample.scores.of("AP")["lucene-qld"].mean())


def test_a_curves_best_is_at_the_edge_only_if_no_inner_point_equals_it():
    values = {"up": [1, 2, 3], "down": [3, 2, 1], "peak": [1, 3, 2], "plateau": [3, 3, 1], "flat": [3, 3, 3]}
    peaks = curves.peaks(pd.DataFrame(values, [10, 100, 1000]))
    assert peaks["at"][:4].tolist() == [1000, 10, 100, 100]
    assert peaks["kind"].tolist() == ["edge", "edge", "peak", "peak", "flat"]


def test_sensitivity_to_any_parameter(sample):
    curve = qlucene.sensitivity(sample.collection, "bm25", "b", values=np.array([0.4, 0.9]))
    assert curve.loc[0.4, "lucene-bm25"] == pytest.approx(sample.scores.of("AP")["lucene-bm25"].mean())
    usual = qlucene.sensitivity(sample.collection, key="b")
    assert (list(usual), usual.shape[0]) == (["lucene-bm25", "exact-bm25"], 6)
    with pytest.raises(qlucene.QluceneError, match="choose from: mu"):
        qlucene.sensitivity(sample.collection, "qld", "b")


@pytest.mark.parametrize(("measure", "level"), [("AP", 1), ("AP(rel=2)", 2), ("nDCG(gains={1:0,2:1})@10", 2)])
def test_relevance_follows_the_measure(setup, measure, level):
    (result,) = qlucene.compare("sample", "jm", measure, setup=setup).results
    view, qrels = rankings.topic_view(result, measure), result.collection.qrels
    assert view["level"] == level
    assert sum(topic["relevant"] for topic in view["topics"]) == (qrels["label"] >= level).sum() > 0


def test_lengths_are_grouped_though_no_grade_reaches_the_measures_level(setup):
    (result,) = qlucene.compare("sample", "jm", "AP(rel=9)", setup=setup).results
    assert len(result.groups("document-length")) == 3


def test_a_sample_of_topics_is_seeded(sample, monkeypatch):
    monkeypatch.setattr(curves, "MOST_TOPICS", 6)
    first, again, other = (curves.sampled(sample.collection, seed).request for seed in (0, 0, 1))
    assert list(first.queries) == list(again.queries) != list(other.queries)
    assert len(first.queries) == 6
    assert set(first.qrels["qid"]) == set(first.queries)


def test_a_breakdown_takes_fewer_topics_of_a_larger_collection(sample, monkeypatch):
    monkeypatch.setattr(curves, "MOST_SCORES", 12 * sample.collection.audit.documents)
    assert len(curves.sampled(sample.collection, 0).request.queries) == 12


@pytest.mark.parametrize("suffix", ["pdf", "png", "svg"])
def test_figures_are_the_same_bytes_at_any_time_and_under_any_settings(tmp_path, monkeypatch, suffix):
    def drawn(path):
        frame = pd.DataFrame({"_a$x^$": [0.1, 0.2]}, pd.Index([10, 100], name="mu")).rename_axis(columns="AP")
        qlucene.save_figure(qlucene.sensitivity_figure({"one": frame}), path)
        return path.read_bytes()

    first = drawn(tmp_path / f"first.{suffix}")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"lines.linewidth": 9, "text.usetex": True}):
        assert drawn(tmp_path / f"second.{suffix}") == first
    assert suffix.encode() in first[:200].lower()


def test_labels_stay_text_in_a_figure():
    names = ["_first", "$x^$", "<b>中文&"]
    svg = figures.inline_svg(figures.precision_recall_figure(pd.DataFrame(dict.fromkeys(names, (1, 0.5)))))
    assert set(names) <= set(lxml.html.fromstring(svg).xpath("//text/text()"))


@pytest.mark.parametrize("suffix", ["pdf", "png", "svg"])
def test_a_figure_warns_of_characters_that_no_font_has(tmp_path, caplog, suffix):
    for name, warnings in {"plain": 0, NO_FONT_HAS: int(suffix != "svg")}.items():
        figure = figures.precision_recall_figure(pd.DataFrame({name: (1, 0.5)}))
        qlucene.save_figure(figure, tmp_path / f"figure.{suffix}")
        assert caplog.text.count("no font here") == warnings


@pytest.mark.parametrize("many_topics", [1, 1000], ids=["second process", "same process"])
def test_a_report_warns_of_them_once(setup, tmp_path, monkeypatch, caplog, many_topics):
    monkeypatch.setattr(overview, "MANY_TOPICS", many_topics)
    qlucene.write_run({"1": ["d001"]}, run := tmp_path / "run.txt", "theirs")
    comparison = qlucene.compare("sample", "tfidf", runs={NO_FONT_HAS: run}, setup=replace(setup, threads=2))
    qlucene.write_report(comparison, tmp_path / "report.html")
    assert caplog.text.count("no font here") == 1


def test_without_an_output_there_is_no_report_and_a_note_says_how_to_get_it(
    setup, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "qlucene")
    line = ["compare", "sample", "--model", "tfidf", "--indexes", str(setup.indexes)]
    for more in ([], ["--output", "bare", "--no-report"]):
        assert CliRunner().invoke(app, line + more).exit_code == 0
    assert len([*tmp_path.rglob("manifest.json")]) == 2
    assert not [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.pdf")]
    assert caplog.text.count("add --report or --output") == 1


@pytest.mark.slow
def test_a_repeat_writes_the_same_report_and_figures(command, tmp_path):
    command("compare", "sample", "--model", "qld", "--model", "dirichlet", "--output", "first")
    command("repeat", "first", "--output", "second")
    first, second = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for folder in (tmp_path / "first", tmp_path / "second")
    )
    assert first == second
    names = lxml.html.fromstring(first[Path("report.html")]).xpath("//figure/@data-name")
    assert len(names) == 6
    files = {Path(f"figures/sample/{name}.{suffix}") for name in names for suffix in ("pdf", "png")}
    assert files == {path for path in first if path.parts[0] == "figures"}


@pytest.mark.slow
def test_several_collections_one_without_stored_text_and_what_is_left_out(
    setup, tmp_path, monkeypatch, page_data
):
    monkeypatch.setattr(rankings, "HITS", 100)
    monkeypatch.setattr(curves, "MOST_TOPICS", 7)
    dataset = qlucene.load_dataset("sample")
    bare = replace(dataset, name="bare", options=replace(dataset.options, store_text=False))
    comparison = qlucene.compare(
        [dataset, bare], "bm25", setup=setup, tuning=qlucene.TuningPlan({"b": [0.4]})
    )
    qlucene.write_report(comparison, page := tmp_path / "report.html")
    text = " ".join(lxml.html.parse(page).getroot().text_content().split())
    for words in ("AP on sample, bare", "sample of 7 of the 20 topics", "holds the 5 topics", "held-out"):
        assert words in text
    assert "From lucene-bm25 down to exact-bm25" in text
    stored = [{bool(text) for *_, text in view["documents"]} for view in page_data(page)]
    assert stored == [{True}, {False}]


@pytest.mark.slow
def test_arguana_has_every_topic_in_under_ten_megabytes(public, tmp_path, page_data, monkeypatch):
    monkeypatch.setattr(curves, "VALUES", {"mu": (100, 1000)})  # whole curves take a minute, and little room
    index, dataset = public("arguana")
    given = replace(dataset, documents=None, index=index.paths)
    # Six systems, as by default. The page holds only top tens, so shallow exact runs fill it as well.
    models = ["exact-bm25", "tfidf", "dirichlet", "dirichlet:mu=100", "jm", "jm:lambda=0.7"]
    comparison = qlucene.compare(given, models, "nDCG@10", setup=qlucene.Setup(hits=11))
    qlucene.write_report(comparison, page := tmp_path / "report.html")
    (view,) = page_data(page)
    assert len(view["topics"]) == 1406
    assert page.stat().st_size < 10_000_000
    assert_accounts_add_up(comparison.results[0], view | {"topics": view["topics"][::300]})


def test_figures_drawn_in_a_second_process_are_the_same(setup, monkeypatch, tmp_path):
    comparison = qlucene.compare("sample", "tfidf", setup=replace(setup, threads=2))
    written = []
    for name, topics in {"here": 100, "apart": 1}.items():
        monkeypatch.setattr(overview, "MANY_TOPICS", topics)
        qlucene.write_report(comparison, tmp_path / name / "report.html")
        written.append({file.name: file.read_bytes() for file in (tmp_path / name).rglob("*.*")})
    assert written[0] == written[1]
    assert {"report.html", "precision-recall.pdf", "precision-recall.png"} < written[0].keys()


def test_the_topic_fields_of_one_collection_have_no_mean(setup):
    dataset = qlucene.load_dataset("sample")
    for other, has_mean in ((dataset, False), (replace(dataset, name="other"), True)):
        table = collections_table(qlucene.compare([dataset, other], "jm", setup=setup))
        assert (MEAN in table.frame) == has_mean
