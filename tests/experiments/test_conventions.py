"""Self-hits, official measures and the language: each is applied where it belongs, and the table says so."""

import json
import math
from pathlib import Path

import pytest

import qlucene
from qlucene.evaluation.measures import parse_measures
from qlucene.formats.datasets.conventions import official_measures
from qlucene.formats.datasets.language import script_language
from qlucene.formats.datasets.loading import dataset_from_description

RUSSIAN = ["Выдры живут у быстрых рек и ловят рыбу", "Этот подъезд закрыт на ремонт"]
TURKISH = ["Su samurları nehir kıyısında yaşar ve balık avlar", "Kütüphanede çok sayıda eski kitap var"]
GERMAN = ["Die Otter leben an den Flüssen und fangen Fische", "Das ist nicht die neue Bibliothek"]


def beir(name, documents, topics, answers):
    Path(name, "qrels").mkdir(parents=True)
    for file, texts in {"corpus": documents, "queries": topics}.items():
        lines = (json.dumps({"_id": str(number), "text": text}) + "\n" for number, text in enumerate(texts))
        Path(name, f"{file}.jsonl").write_text("".join(lines))
    rows = "".join(f"{topic}\t{answer}\t1\n" for topic, answer in enumerate(answers))
    Path(name, "qrels/test.tsv").write_text(f"query-id\tcorpus-id\tscore\n{rows}")


def measured(cli, line):
    (record,) = cli(f"compare {line} --model jm -m AP --format json")
    return record["value"], record.get("conventions", "")


@pytest.mark.parametrize(
    ("name", "flag", "value"), [("pets", "", 1), ("pets", "--remove-query", 0.5), ("fiqa", "", 0.5)]
)
def test_a_document_that_only_shares_a_topics_number_stays(cli, name, flag, value):
    beir(name, ["the otter diet is fish", "owls hunt", "bees make honey"], ["otter diet", "honey"], [0, 2])
    found, said = measured(cli, f"{name} {flag}")
    assert (found, "dropped for 2 topics" in said) == (value, value < 1)


def test_a_topic_that_is_a_document_is_dropped(cli):
    beir("debates", ["otters eat  fish", "owls", "otters eat crabs"], ["otters eat fish", "crabs"], [2, 2])
    assert measured(cli, "debates") == (1, "Self-hits, which have the topic's id, are dropped for 1 topic.")
    assert measured(cli, "debates --keep-query") == (0.75, "")
    assert "dropped for 1 topic" in cli("compare debates --model jm")
    Path("theirs.txt").write_text("0 Q0 0 1 2 x\n0 Q0 2 2 1 x\n1 Q0 1 1 2 x\n1 Q0 2 2 1 x\n")
    assert cli("compare debates --model jm --run theirs.txt -m AP --format json")[1]["value"] == 0.75


@pytest.mark.slow
def test_arguana_by_name_and_by_content(public, collections, tmp_path):
    index, _ = public("arguana")
    (tmp_path / "debates").symlink_to(collections / "arguana")
    for folder in (collections / "arguana", tmp_path / "debates"):
        dataset = qlucene.load_dataset(folder, index=str(index.paths[0]))
        (result,) = qlucene.compare(dataset, "exact-bm25", "AP", setup=qlucene.Setup(hits=2)).results
        assert result.conventions == ["Self-hits, which have the topic's id, are dropped for 1,298 topics."]
        assert not (result.runs["exact-bm25"]["qid"] == result.runs["exact-bm25"]["docno"]).any()


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("irds:msmarco-passage/trec-dl-2019/judged", "AP(rel=2)"),
        ("msmarco-passage-v2/trec-dl-2022", "AP(rel=2)@100"),
        ("pyserini:dl19-passage", "AP(rel=2)"),
        ("dl21-passage", "AP(rel=2)@100"),
        ("antique/test", "AP(rel=3)"),
        ("codec/history", "AP(rel=2)"),
        ("msmarco-passage-dev-subset", "RR@10"),
    ],
)
def test_official_measures(name, first):
    measures = official_measures(name)
    assert measures[0] == first
    assert tuple(parse_measures(measures)) == measures


def test_other_judgments_have_the_usual_measures(here):
    Path("dl19-passage").touch()
    assert not any(map(official_measures, ["dl19-doc", "codesearchnet/test", "cranfield", "dl19-passage"]))


@pytest.fixture
def antique(here, monkeypatch):
    """A tiny collection under ANTIQUE's id, with a repeated document. Its first hit is out of context."""
    import ir_datasets
    from ir_datasets.formats import TrecQrels, TsvDocs, TsvQueries
    from ir_datasets.util import LocalDownload, Registry

    files = {"docs": "a\tcat cat\nb\tcat dog\nb\tagain\n", "queries": "1\tcat\n2\tcats\n"}
    files["qrels"] = "1 0 a 1\n1 0 b 4\n2 0 a 1\n2 0 b 4\n"
    for name, text in files.items():
        Path(name).write_text(text)
    docs, queries, qrels = map(LocalDownload, files)
    monkeypatch.setattr(ir_datasets, "registry", Registry())
    parts = TsvDocs(docs, lang="en"), TsvQueries(queries), TrecQrels(qrels, {})
    ir_datasets.registry.register("antique/test", ir_datasets.Dataset(*parts))


def test_official_measures_in_compare_tune_and_eval(cli, antique):
    compared = cli("compare antique/test --keep-first --model jm --output out --no-report --format json")
    scored = cli("eval --qrels antique/test out/runs/antique_test/jm.txt --format json")
    for ap, ndcg, *_ in (compared, scored):
        assert (ap["measure"], ap["value"]) == ("AP(rel=3)", 0.5)
        assert ndcg["value"] == pytest.approx(1 / math.log2(3))
        assert "official ones of antique/test" in ap["conventions"]
    tuned = cli("tune antique/test --keep-first --model jm --grid lambda=0.5 --folds 2")
    assert "AP(rel=3)" in tuned and "official ones" in tuned
    assert measured(cli, "antique/test --keep-first") == (1, "")


def test_a_description_without_measures_loads_as_it_was_saved(antique):
    description = qlucene.load_dataset("antique/test").description
    del description["measures"]
    assert dataset_from_description(description).measures == ()


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (RUSSIAN, "ru"),
        (["Видри живуть біля річок і їдять рибу"], "uk"),
        (["Видрите живеят във водата, а бобърът е на брега"], None),
        (["تعيش ثعالب الماء قرب الأنهار"], "ar"),
        (["سمورها نزدیک رودخانه زندگی می‌کنند"], "fa"),
        (["ऊदबिलाव नदी के पास रहते हैं"], "hi"),
        (["水獭住在河边"], "zh"),
        (["The Russian for otter is выдра, and the Chinese 獭."], None),
        (TURKISH, None),
    ],
)
def test_the_script_settles_some_languages(texts, language):
    assert script_language(texts) == language


def test_index_and_compare_take_the_language_from_the_script(cli):
    beir("russian", RUSSIAN, ["выдра", "подъезды"], [0, 1])
    assert measured(cli, "russian") == (1, "Text is analysed for the language ru.")
    for flags, language in {"": "ru", "--language en": "en", "--stemmer none": "en"}.items():
        cli(f"index --input russian/corpus.jsonl --index own --overwrite {flags}")
        assert qlucene.Index("own").analysis.language == language


@pytest.mark.parametrize("texts", [TURKISH, GERMAN])
@pytest.mark.parametrize("line", ["compare other --model jm", "index --input other/corpus.jsonl --index own"])
def test_text_that_is_plainly_not_english_gets_a_warning(cli, caplog, texts, line):
    beir("other", texts, ["Otter balık"], [0])
    cli(line)
    assert "give --language" in caplog.text


def test_english_gets_no_such_warning(cli, caplog):
    assert measured(cli, "sample")[1] == ""
    assert "--language" not in caplog.text


def test_the_table_counts_topics_that_lack_the_field(cli, collections):
    parts = {"--input": "CISI.ALL.gz", "--topics": "CISI.QRY", "--qrels": "CISI.REL"}
    flags = [word for flag, name in parts.items() for word in (flag, collections / "cisi" / name)]
    titles, texts = cli("compare --each-field T,W --model bm25 -m AP --format json", *flags)
    assert titles["conventions"] == "50 of the 76 topics have no T, and score 0."
    assert texts["conventions"] is None
