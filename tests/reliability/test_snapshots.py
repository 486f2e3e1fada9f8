import logging
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qlucene
from qlucene import Index, QluceneError
from qlucene.engine import snapshot_writer as build
from qlucene.jvm.runtime import in_java

QUERIES = {"1": "w1 w2", "2": "w3 w17 w17 w40", "3": "gone w5"}


def random_texts(seed, count, prefix):
    chosen = random.Random(seed)
    words = lambda: (f"w{int(chosen.paretovariate(0.5)) % 60}" for _ in range(chosen.randrange(30)))  # noqa: E731
    return {f"{prefix}{number}": " ".join(words()) for number in chosen.sample(range(1000), count)}


def read_call_by_call(index):
    """{id: {term: tf}} of the live documents, by Lucene's plain API."""
    found = {}
    with in_java("reading"):
        for leaf in index.reader.java.leaves().toArray():
            reader = leaf.reader()
            live, stored = reader.getLiveDocs(), reader.storedFields()
            ids = {d: stored.document(d).get("id") for d in range(reader.maxDoc()) if not live or live.get(d)}
            found |= {docno: {} for docno in ids.values()}
            terms = reader.terms("contents") and reader.terms("contents").iterator()
            while terms and (term := terms.next()) is not None:
                text, postings = term.utf8ToString(), terms.postings(None, 8)
                while (document := postings.nextDoc()) != 2**31 - 1:
                    if document in ids:
                        found[ids[document]][text] = postings.freq()
    return found


@pytest.mark.parametrize("piece", [1, 7, build.PIECE])
def test_the_snapshot_holds_what_lucene_holds(anserini_index, tmp_path, monkeypatch, piece):
    monkeypatch.setattr(build, "PIECE", piece)
    segments = [random_texts(piece + n, 40, prefix) for n, prefix in enumerate(("a", "文", "𝒜"))]
    large = {f"tf{tf}": "w3 " * tf + "w5 " * (tf + 1) for tf in (65_534, 65_535, 70_000)}
    deleted = ["only", *list(segments[0])[::3], *list(segments[2])[::7]]
    folder = anserini_index(tmp_path, *segments, {"only": "gone", **large}, {"none": "the"}, deleted=deleted)
    index = Index(folder, qlucene.Analysis())
    expected = read_call_by_call(index)
    docnos, vocabulary = list(expected), sorted(set().union(*expected.values()))
    assert len(docnos) == 125 - len(deleted)
    assert index.term_counts(index.counts.require(docnos)) == list(expected.values())
    assert index.lengths(docnos).tolist() == [sum(counts.values()) for counts in expected.values()]
    assert not index.contains(deleted).any()
    assert index.counts.vocabulary() == vocabulary
    statistics = index.counts.statistics(vocabulary)
    tf = np.array([[counts.get(term, 0) for term in vocabulary] for counts in expected.values()])
    assert (statistics.cf.tolist(), statistics.df.tolist()) == (tf.sum(0).tolist(), (tf > 0).sum(0).tolist())


def test_deleted_documents_leave_no_trace_in_exact_models(anserini_index, make_index, tmp_path):
    texts = random_texts(0, 60, "d")
    deleted = list(texts)[::2]
    index = Index(anserini_index(tmp_path, texts, deleted=deleted), qlucene.Analysis())
    clean = make_index({docno: text for docno, text in texts.items() if docno not in deleted})
    for model in ("dirichlet:mu=auto+rm3", "exact-bm25", "jm:candidates=all"):
        assert index.search(QUERIES, model).equals(clean.search(QUERIES, model))
    assert not index.search(QUERIES, "lucene-qld")["docno"].isin(deleted).any()


def test_the_snapshot_follows_the_index(anserini_index, make_index):
    folder = make_index({"a": "cats", "b": "cats and dogs"}).paths[0]
    opened_before = Index(folder)

    def found(index):
        return sorted(index.search("cats", "dirichlet+rm3")["docno"])

    assert found(Index(folder)) == ["a", "b"]
    assert found(Index(anserini_index(folder, {"c": "cats"}, append=True))) == ["a", "b", "c"]
    assert found(Index(anserini_index(folder, deleted=["a"], append=True))) == ["b", "c"]
    assert found(opened_before) == ["a", "b"]
    assert found(Index(folder)) == ["b", "c"]


def test_an_index_built_anew_by_anserini_loses_its_record(anserini_index, make_index):
    folder = make_index({"a": "cats", "b": "dogs"}, stemmer="none").paths[0]
    index = Index(anserini_index(folder, {"x": "cats", "y": "dogs"}))
    assert index.analysis.stemmer == "porter"
    assert index.search("cats")["docno"].tolist() == ["x"]


def test_another_tools_index_is_never_written(anserini_index, tmp_path, cache):
    folder = anserini_index(tmp_path, random_texts(0, 20, "d"))
    before = sorted(folder.iterdir())
    run = Index(folder).search(QUERIES, "dirichlet+rm3")
    assert sorted(folder.iterdir()) == before
    assert [place.name for place in qlucene.remove_snapshots()] == ["qlucene-snapshot", "qlucene-forward"]
    assert list(cache.glob("snapshots/*")) == []
    assert Index(folder).search(QUERIES, "dirichlet+rm3").equals(run)


@pytest.mark.parametrize("cache_is_writable", [True, False])
def test_a_read_only_index_is_searched(make_index, cache, cache_is_writable):
    built = make_index(random_texts(0, 20, "d"))
    run, folder = built.search(QUERIES, "dirichlet+rm3"), built.paths[0]
    assert sum(qlucene.remove_snapshots([folder]).values()) > 0
    before = sorted(folder.iterdir())
    folder.chmod(0o555)
    cache.chmod(0o755 if cache_is_writable else 0o555)
    assert Index(folder).search(QUERIES, "dirichlet+rm3").equals(run)
    assert sorted(folder.iterdir()) == before
    assert any(cache.iterdir()) == cache_is_writable


def test_a_damaged_snapshot_is_rebuilt(make_index, caplog):
    built, chosen = make_index(random_texts(0, 30, "d")), random.Random(0)
    run, folder = built.search(QUERIES, "dirichlet+rm3"), built.paths[0]
    files = [file for file in sorted(folder.glob("qlucene-*/*")) if file.stat().st_size]
    assert len(files) > 15
    for number, file in enumerate(files):
        intact = file.read_bytes()
        flipped, at = bytearray(intact), chosen.randrange(len(intact))
        flipped[at] ^= 1 << chosen.randrange(8)
        file.unlink()
        if damaged := (flipped, intact[:at], intact + b"\0", None)[number % 4]:
            file.write_bytes(damaged)
        caplog.clear()
        with caplog.at_level(logging.INFO, "qlucene"):
            assert Index(folder).search(QUERIES, "dirichlet+rm3").equals(run)
        assert "rebuilding" in caplog.text
        assert file.read_bytes() == intact


@pytest.mark.parametrize("damage", ["flip", "cut", "commit"])
def test_a_damaged_index_is_refused(make_index, tmp_path, damage):
    folder = shutil.copytree(make_index(random_texts(0, 200, "d")).paths[0], tmp_path / "copy")
    qlucene.remove_snapshots([folder])
    (file,) = folder.glob("segments_*" if damage == "commit" else "*.doc")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content[:-20] if damage == "cut" else content)
    with pytest.raises(QluceneError, match="found the index damaged"):
        Index(folder).search(QUERIES)
    assert not list(folder.glob("*snapshot*"))


@pytest.mark.parametrize(
    ("content", "message"), [('{"format": 99}', "upgrade qlucene"), ('{"for', "damaged")]
)
def test_a_record_that_cannot_be_read_is_refused(make_index, content, message):
    folder = make_index({"a": "cats"}).paths[0]
    (folder / "qlucene.json").write_text(content)
    with pytest.raises(QluceneError, match=message):
        Index(folder)


def test_threads_share_an_index(make_index):
    texts, models = (
        random_texts(1, 300, "d"),
        ["dirichlet+rm3", "lucene-qld+rm3", "twostage", "jm", "lucene-bm25"],
    )
    built = make_index(texts, shards=2)
    expected = {model: built.search(QUERIES, model) for model in models}
    qlucene.remove_snapshots(built.paths)
    index = Index(built.paths)

    def work(job):
        docno, model = job
        return index.text(docno) == texts[docno] and index.search(QUERIES, model, threads=2).equals(
            expected[model]
        )

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, zip(texts, models * 8, strict=False)))


def test_unknown_query_terms_are_not_remembered(make_index):
    snapshot = make_index({"d": "a b"}, pretokenized=True).snapshots[0]
    for _ in range(2):
        assert snapshot.term_numbers(["b", *map(str, range(1000)), "a"]).tolist() == [1, *[-1] * 1000, 0]
    assert set(snapshot._numbers) == {"a", "b"}
