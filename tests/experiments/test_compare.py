import json
from pathlib import Path

import pytest
from scipy import stats

import qlucene
from qlucene import QluceneError
from qlucene.report.tables import FORMATS

FILES = "compare --input corpus.jsonl --topics topics.tsv --qrels qrels.txt"


def by_model(records, measure="AP"):
    return {record["model"]: record for record in records if record["measure"] == measure}


def append(name, text):
    with open(name, "a", encoding="utf-8") as file:
        file.write(text)


def test_the_default_comparison(cli):
    records = cli("compare sample --format json")
    models = ["lucene-bm25", "lucene-qld", "lucene-qljm", "dirichlet", "jm", "lucene-qld+rerank:dirichlet"]
    measures = ["AP", "nDCG@10", "P@10", "RR", "R@1000"]
    assert [(r["collection"], r["model"], r["measure"]) for r in records] == [
        ("sample", model, measure) for model in models for measure in measures
    ]
    (runs,) = Path("results").glob("sample-*/runs/sample")
    files = qlucene.evaluate_runs([runs / "lucene-bm25.txt", runs / "jm.txt"], "qrels.txt").systems
    jm = by_model(records)["jm"]
    assert jm["value"] == files["jm.txt"]["AP"].mean()
    assert jm["p"] == pytest.approx(stats.ttest_rel(*(frame["AP"] for frame in files.values())).pvalue)
    assert max(map(len, cli("compare sample").splitlines())) <= 80


def test_an_index_is_reused_only_for_the_same_content_and_options(cli, caplog):
    def built(*options):
        caplog.clear()
        value = cli(f"{FILES} --model jm --format json --indexes own", *options)[0]["value"]
        return "building the index" in caplog.text, value

    _, first = built()
    assert built() == (False, first)
    assert built("--stemmer", "none")[0]
    corpus = Path("corpus.jsonl")
    corpus.write_text(
        corpus.read_text().replace("Honey never spoils", "Money never spoils").replace("tide", "tile")
    )
    again, second = built()
    assert again and second != first


def test_baselines(cli):
    def tested(options):
        records = by_model(cli(f"compare sample --format json {options}"))
        return {model: record["baseline"] for model, record in records.items()}

    assert tested("--model jm --model bm25") == {"jm": "lucene-bm25", "lucene-bm25": None}
    assert tested("--model jm --model dirichlet --model jm") == {"jm": None, "dirichlet": "jm"}
    assert tested("--model jm --baseline qld") == {"lucene-qld": None, "jm": "lucene-qld"}
    assert tested("--model jm --model mle --baseline jm:lambda=0.1") == {"jm": None, "mle": "jm"}


def test_another_tools_run_joins_the_table(cli):
    cli("compare sample --model jm --output out")
    Path("theirs.txt").write_bytes(Path("out/runs/sample/jm.txt").read_bytes())
    records = by_model(cli("compare sample --model jm --run theirs.txt --baseline theirs.txt --format json"))
    assert (records["jm"]["ties"], records["jm"]["baseline"]) == (20, "theirs.txt")
    Path("theirs.txt").write_text("1 Q0 FT911-3 1 1 x\n")
    with pytest.raises(QluceneError, match="FT911-3"):
        cli("compare sample --model jm --run theirs.txt")


def test_collections_keep_their_own_measures(cli):
    Path("own.toml").write_text('dataset = "sample"\nmeasures = ["P.1,2"]\n')
    records = cli("compare own.toml sample --model jm --format json")
    assert [(r["collection"], r["measure"]) for r in records[:3]] == [
        ("own", "P@1"),
        ("own", "P@2"),
        ("sample", "AP"),
    ]


def test_title_against_description(cli):
    topic = "<top>\n<num> Number: 3\n<title> Moon tides\n<desc> Description:\nmoths and coats\n</top>\n"
    Path("topics.tsv").write_text(topic)
    records = cli(f"{FILES} --partial --model jm -m RR --each-field title,desc --format json")
    assert [(r["collection"].split()[-1], r["value"]) for r in records] == [("(title)", 1), ("(desc)", 0)]


@pytest.mark.parametrize("by", ["query-length", "document-length"])
def test_groups_of_lengths_divide_the_topics(cli, by):
    whole, *groups = cli(f"compare sample --model jm -m AP --by {by} --format json")
    assert (whole[by.replace("-", "_")], len(groups), sum(group["topics"] for group in groups)) == (
        "all",
        3,
        20,
    )
    assert sum(group["topics"] * group["value"] for group in groups) / 20 == pytest.approx(whole["value"])
    assert f"{groups[1]['value']:.4f}" in cli(
        f"compare sample --model jm --by {by} --by topic --format latex"
    )


def test_lengths_are_counted_in_index_terms(here):
    (result,) = qlucene.compare("sample", "jm").results
    assert result.topic_lengths("query-length")[["17", "19"]].tolist() == [2, 3]
    qrels, index = result.collection.qrels.query("qid == '3' and label > 0"), result.collection.index
    lengths = [len(index.analyze(index.text(docno))) for docno in qrels["docno"]]
    assert result.topic_lengths("document-length")["3"] == pytest.approx(sum(lengths) / 3)


def test_true_feedback_and_estimates_show_in_every_format(cli):
    cli("compare sample --model dirichlet:mu=auto --model jm+rm3:judged=true --output out")
    tables = [path.read_text() for path in Path("out").glob("table.*")]
    assert len(tables) == len(FORMATS)
    systems = json.loads(Path("out/manifest.json").read_text())["collections"][0]["systems"]
    mu = systems["dirichlet:mu=auto"]["estimates"]["mu"]
    for text in (*tables, Path("out/per-topic.csv").read_text()):
        assert "true relevance feedback" in text and f"mu={mu:g}" in text


def test_remove_query_hits_and_candidates(cli):
    Path("topics.tsv").write_text("q\tlighthouse tea\n")
    Path("qrels.txt").write_text("q 0 other 1\n")
    append("corpus.jsonl", '{"id": "q", "contents": "lighthouse tea"}\n{"id": "other", "contents": "tea"}\n')

    def measured(options):
        return [
            record["value"] for record in cli(f"{FILES} --model jm -m RR -m NumRet --format json {options}")
        ]

    assert measured("") == [0.5, 4]
    assert measured("--remove-query --threads 2") == [1, 3]
    assert measured("--hits 1") == [0, 1]
    assert measured("--candidates all") == [0.5, 128]


def test_ids_that_a_trec_run_cannot_hold(cli, caplog):
    append("corpus.jsonl", '{"id": "年报 2020.txt", "contents": "zeppelin"}\n')
    Path("topics.tsv").write_text("=1\tzeppelin\n")
    Path("qrels.txt").write_text("query-id\tcorpus-id\tscore\n=1\t年报 2020.txt\t1\n", encoding="utf-8")
    assert cli(f"{FILES} --model jm --output out --format json")[0]["value"] == 1
    (run,) = Path("out").glob("runs/*/*")
    assert (run.name, json.loads(run.read_bytes())["docno"]) == ("jm.jsonl", "年报 2020.txt")
    assert "white space" in caplog.text
    assert ",'=1," in Path("out/per-topic.csv").read_text()


def test_whatever_does_not_match_is_counted_and_scores_zero(cli, caplog):
    append("corpus.jsonl", '{"id": "blank", "contents": "the"}\n')
    append("topics.tsv", "21\tof the\n22\ttea\n23\tunjudged\n")
    append("qrels.txt", "21 0 blank 1\n22 0 d-1 1\n24 0 d001 1\n")
    whole = cli("compare sample --model jm --format json")[0]["value"]
    record = cli(f"{FILES} --model jm --output out --format json")[0]
    assert (record["topics"], record["value"]) == (23, pytest.approx(whole * 20 / 23))
    assert json.loads(Path("out/manifest.json").read_text())["collections"][0]["counts"] == {
        **{"documents": 127, "empty_documents": 1, "judged_topics": 23, "missing_topics": 1},
        **{"hopeless_topics": 1, "judgments": 123, "relevant_judgments": 74, "unindexed_judgments": 1},
    }
    for example in ("'21'", "'22'", "'23'", "'24'", "'d-1'", "'blank'"):
        assert example in caplog.text


def test_judgments_of_other_topics_under_the_same_ids_are_told(cli, caplog):
    cli(f"{FILES} --model jm")
    assert "chance" not in caplog.text
    rows = [line.split(maxsplit=1) for line in Path("qrels.txt").read_text().splitlines()]
    Path("qrels.txt").write_text("".join(f"{int(qid) % 20 + 1} {rest}\n" for qid, rest in rows))
    cli(f"{FILES} --model jm")
    assert "chance" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("qrels.txt", "1 0 CACM-1 1\n2 0 CACM-2 1\n", "0 of the 2 relevant.*CACM-1"),
        ("qrels.txt", "1 0 d001 1\n1 0 x 1\n2 0 y 1\n", "1 of the 3 relevant.*--partial"),
        ("qrels.txt", "1 0 d001 0\n2 0 d002 0\n", "grade above 0"),
        ("qrels.txt", "a 0 d001 1\n", "no topic in common"),
        ("topics.tsv", "1\tbees\n", "19 of the 20 judged topics.*--partial"),
        ("topics.tsv", "".join(f"{n}\tzzz\n" for n in range(1, 21)), "no topic matches any document"),
    ],
)
def test_a_meaningless_comparison_is_refused(cli, name, text, message):
    Path(name).write_text(text)
    with pytest.raises(QluceneError, match=message):
        cli(f"{FILES} --model jm --output out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "name a dataset"),
        ("sample --model dirichlett", "dirichlet"),
        ("sample --measure mapp", "nDCG@10"),
        ("sample --format xml", "latex"),
        ("sample --by size", "query-length"),
        ("sample --baseline none", "lucene-bm25"),
        ("sample --run absent.txt", "absent.txt"),
        ("sample --folds 3", "--tune"),
        ("sample --tune --grid delta=0.5", "lambda, mu"),
        ("sample --output corpus.jsonl", "is a file"),
    ],
)
def test_a_mistake_is_told_before_any_indexing(cli, options, message):
    with pytest.raises(QluceneError, match=message):
        cli(f"compare --indexes own {options}")
    assert not Path("own").exists()


def test_an_analyzer_flag_counts_though_it_names_the_default(cli):
    parts = 'documents = "corpus.jsonl"\ntopics = "topics.tsv"\nqrels = "qrels.txt"\n'
    Path("plain.toml").write_text(parts + 'stemmer = "none"')
    lines = ("compare plain.toml", "compare plain.toml --stemmer porter", FILES)
    plain, asked, usual = (cli(f"{line} --model jm -m AP --format json")[0]["value"] for line in lines)
    assert plain != asked == usual
