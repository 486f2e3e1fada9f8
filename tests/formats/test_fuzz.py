"""Any input gives a result, or our own error with its place, and soon."""

import random
import time
from functools import partial

import pytest

from qlucene.errors import QluceneError
from qlucene.formats.datasets.loading import load_dataset
from qlucene.formats.documents import read_documents
from qlucene.formats.lists import read_weights, read_words
from qlucene.formats.qrels import read_qrels
from qlucene.formats.runs import read_run
from qlucene.formats.topics import read_topics
from tests.formats import test_documents, test_qrels, test_topics

ROUNDS = 300
PIECES = [
    *(bytes([byte]) for byte in b'\0\xff\t\n\r ",;:{}[]<>/&#.-\\0'),
    *(
        text.encode()
        for text in ("null", "1e999", "9" * 5000, r"\ud800", "²", "\u2028", "[]", "{}", "\n.I\n")
    ),
    *(b"<DOC>", b"</DOC>", b"<top>", b"<!--", b"&#99999999999;", b"\n/\n"),
]
SQUAD = '{"data": [{"paragraphs": [{"context": "c", "qas": [{"id": "1", "question": "q"}]}]}]}'
READERS = {
    "documents": (lambda path: list(read_documents(path)), test_documents.LAYOUTS),
    "topics": (read_topics, {**test_topics.LAYOUTS, "w": '{"id": 1, "terms": {"a": 1}}', "squad": SQUAD}),
    "fields": (partial(read_topics, fields=["title", "desc"]), test_topics.LAYOUTS),
    "qrels": (read_qrels, {**test_qrels.GRADED, **test_qrels.PAIRS, "squad": SQUAD}),
    "run": (read_run, {"a": "1 Q0 a 1 2.5 t\n1 Q0 b 2 1e-3 t\n", "b": "qid pid rank\n1\ta\t1\n1\tb\t2\n"}),
    "weights": (read_weights, {"a": "a 1\nb 2\n", "b": "id,weight\na,0.5\n"}),
    "words": (read_words, {"a": "the | article\n云计算 5 n\n"}),
}


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        piece = rng.choice([b"", rng.choice(PIECES), data[other : other + 12]])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 3, 10, len(data)]) :]
    return data


def survives(read, path):
    try:
        read(path)
    except QluceneError as error:
        assert path.name in str(error)
        return False
    return True


@pytest.mark.parametrize("kind", READERS)
def test_mutated_files(write, kind):
    (read, seeds), rng = READERS[kind], random.Random(kind)
    names = rng.choices(list(seeds), k=ROUNDS)
    assert {survives(read, write(name, mutated(seeds[name].encode(), rng))) for name in names} == {
        True,
        False,
    }


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_mutated_archives(write, name):
    rng = random.Random(name)
    data = write(name, {"c/a.jsonl": test_documents.JSONL, "c/README": "x"}).read_bytes()[:3584]
    read = READERS["documents"][0]
    assert False in {survives(read, write(name, mutated(data, rng))) for _ in range(ROUNDS)}


def test_mutated_toml(write):
    rng, text = (
        random.Random(0),
        b'dataset = "sample"\nmeasures = ["AP"]\n[options]\nshards = 2\nlanguage = "de"\n',
    )
    assert {survives(load_dataset, write("a.toml", mutated(text, rng))) for _ in range(ROUNDS // 2)} == {
        True,
        False,
    }


@pytest.mark.parametrize("kind", ["documents", "topics", "qrels", "run", "words"])
def test_repetition_takes_linear_time(write, kind):
    frames = ["%sx", "<DOC><DOCNO>1</DOCNO>%s</DOC>", "<top><num>1<title>%s</top>", "1\t%sx", '[{"id": "%s']
    for frame in frames:
        for piece in ["<", "<a ", "<!--", "<docid>", " ", "\n", "1", '"', "#", "#\n", "1\n"]:
            path = write("a", frame % (piece * 20_000))
            began = time.process_time()
            survives(READERS[kind][0], path)
            assert time.process_time() - began < 1.5, (frame, piece)
