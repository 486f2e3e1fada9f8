import json
import os

import pytest

from qlucene import Analysis, Index, QluceneError
from qlucene.settings import LANGUAGES

CHINESE = {
    "ir": "信息检索使用Lucene和ＢＭ２５模型。",
    "cat": "小猫喜欢吃鱼",
    "traditional": "電腦與網絡",
    "library": "北京大学图书馆",
}


def found(index, query):
    """The hits of a Lucene model and of an exact one, from the folder opened with no options."""
    reopened = Index(index.paths)
    lucene, exact = (reopened.search(query, model)["docno"].tolist() for model in ("qld", "dirichlet"))
    assert sorted(lucene) == sorted(exact)
    return exact


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """A WordPiece tokenizer that would cut texts at three tokens."""
    pytest.importorskip("tokenizers")
    pieces = ["[UNK]", *"信息检索使用和模型小猫喜欢吃北京大学图书馆", "luc", "##ene", "bm", "##25"]
    definition = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [
            {
                "id": 0,
                "content": "[UNK]",
                "special": True,
                **dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False),
            }
        ],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "lowercase": False,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: number for number, piece in enumerate(pieces)},
        },
    }
    file = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    file.write_text(json.dumps(definition))
    return file


@pytest.mark.parametrize(
    ("granularity", "terms"),
    [
        ("bigram", ["信息", "息检", "检索", "lucene"]),
        ("character", ["信", "息", "检", "索", "lucene"]),
        pytest.param("word", ["信息", "检索", "信息检索", "lucene"], marks=pytest.mark.slow),
        pytest.param("subword", ["信", "息", "检", "索", "luc", "##ene"], marks=pytest.mark.slow),
    ],
)
def test_each_granularity(make_index, request, granularity, terms):
    if granularity == "word":
        pytest.importorskip("rjieba")
    file = request.getfixturevalue("tokenizer") if granularity == "subword" else None
    index = make_index(CHINESE, language="zh", granularity=granularity, tokenizer=file and str(file))
    if file:
        file.unlink()  # the index has its own copy
    assert index.analyze("信息检索，Ｌｕｃｅｎｅ！") == terms
    assert [found(index, query) for query in ("检索", "bm25", "ＬＵＣＥＮＥ", "图书馆")] == [["ir"]] * 3 + [
        ["library"]
    ]
    assert found(index, "猫") == ["cat"]
    assert index.text("ir") == CHINESE["ir"]


@pytest.mark.slow
def test_a_user_dictionary_keeps_words_whole(make_index):
    pytest.importorskip("rjieba")
    index = make_index(CHINESE, language="zh", granularity="word", user_words=("喜欢吃鱼",))
    assert Index(index.paths).analyze("小猫喜欢吃鱼") == ["小猫", "喜欢吃鱼"]


@pytest.mark.slow
@pytest.mark.parametrize("granularity", ["bigram", "character", "word"])
def test_traditional_folds_to_simplified(make_index, granularity):
    pytest.importorskip("opencc")
    index = make_index(CHINESE, language="zh", granularity=granularity, simplify=True)
    assert (found(index, "电脑"), found(index, "圖書館")) == (["traditional"], ["library"])


@pytest.mark.parametrize(
    ("language", "document", "query"),
    [
        ("de", "Die Häuser am Fluss", "Haus"),
        ("fr", "les chevaux blancs", "cheval"),
        ("ru", "интересные книги", "книга"),
    ],
)
def test_other_languages_stem(make_index, language, document, query):
    assert found(make_index({"d": document, "other": "x1"}, language=language), query) == ["d"]


@pytest.mark.slow
@pytest.mark.parametrize("language", sorted(set(LANGUAGES) - {"th"}))
def test_the_reference_repeats_lucene_in_every_language(make_index, language):
    text = "Lucene index domy замки 関西国際空港 검색 엔진 "
    index = make_index({"a": text * 9, "b": text + "filler " * 3}, language=language)
    run = index.search(text, "qld:mu=5")
    assert len(run) == 2
    assert index.score(text, run["docno"].tolist(), "qld:mu=5") == pytest.approx(
        run["score"].to_numpy(), abs=1e-5
    )


def test_thai_names_the_java_that_it_needs(make_index):
    with pytest.raises(QluceneError, match="QLUCENE_JAVA_HOME"):
        make_index({"d": "การค้นคืนสารสนเทศ"}, language="th")


@pytest.mark.slow
@pytest.mark.skipif("QLUCENE_FULL_JAVA_HOME" not in os.environ, reason="needs a full Java 21")
def test_thai_on_a_full_java(command, tmp_path):
    (tmp_path / "thai.tsv").write_text("d\tฉันรักภาษาไทย\ne\tแมว\n", encoding="utf-8")
    java = os.environ | {"QLUCENE_JAVA_HOME": os.environ["QLUCENE_FULL_JAVA_HOME"]}
    command("index", "--input", "thai.tsv", "--index", "thai", "--language", "th", env=java)
    assert command("search", "--index", "thai", "--query", "ภาษา", env=java).stdout.startswith("1 Q0 d 1 ")


def test_a_flag_that_contradicts_the_record_is_refused(make_index):
    index = make_index(CHINESE, language="zh", granularity="character")
    assert Index(index.paths, Analysis(language="zh")).analyze("检索") == ["检", "索"]
    with pytest.raises(QluceneError, match="language='zh', not 'en'"):
        Index(index.paths, Analysis(language="en")).search("检索")


def test_chinese_under_the_english_analyzer_is_pointed_out(make_index, caplog):
    make_index(CHINESE, language="zh")
    make_index({"a": "The Chinese word for a cat is 猫."})
    assert "--language zh" not in caplog.text
    assert found(make_index(CHINESE), "检索") == ["ir"]
    assert "--language zh" in caplog.text
