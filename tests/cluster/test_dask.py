import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import qlucene
from qlucene import Index, IndexOptions, QluceneError
from qlucene import workers as remote

pytestmark = pytest.mark.slow
SAMPLE = Path(qlucene.__file__).parent / "sample"


def tasks_done(cluster):
    return list(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def with_a_worker_killed(cluster, job, busy):
    """The job's result. `busy` gives the id of a process that is at work on it, once there is one."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        victim = cluster.wait_for(lambda: running.done() or busy())
        assert not running.done(), running.result()
        (worker,) = (each for each in cluster.workers if each.pid == victim)
        worker.kill()
        worker.wait()
        return running.result(120)


def executing(cluster):
    def report(dask_worker):
        import os

        return os.getpid() if dask_worker.state.executing else None

    return next(filter(None, cluster.client.run(report).values()), None)


@pytest.fixture(scope="module")
def many_topics(sample):
    return {f"{qid}.{n}": text for n in range(100) for qid, text in sample.topics.items()}


@pytest.mark.parametrize("shards", [1, 3, 8])
def test_workers_build_and_search_alike(cluster, sharded, models, assert_same_runs, tmp_path, shards):
    before, source = tasks_done(cluster), sharded[1].paths[0].with_name("documents.jsonl")
    built = qlucene.build_index(source, "index", IndexOptions(shards=shards), client=cluster.address)
    assert_same_runs(sharded[1], built, models)
    assert sum(tasks_done(cluster)) - sum(before) >= len(models)
    assert shards == 1 or all(now > then for now, then in zip(tasks_done(cluster), before, strict=True))


def test_grid_points_run_on_workers(cluster, sharded, models):
    def tuned(index, client):
        dataset = qlucene.dataset_from_files(
            index=index.paths[0], topics=SAMPLE / "topics.tsv", qrels=SAMPLE / "qrels.txt"
        )
        plan = qlucene.TuningPlan({"mu": [5, 50, 500]})
        model = "dirichlet:prior=prior.tsv+rerank:jm:prior=prior.tsv"
        return qlucene.tune(dataset, model, plan, setup=qlucene.Setup(hits=10, client=client)).scores

    before = sum(tasks_done(cluster))
    assert tuned(sharded[3], cluster.client).equals(tuned(sharded[1], None))
    assert sum(tasks_done(cluster)) == before + 3


def test_the_commands_take_a_scheduler(cluster, command, tmp_path):
    command(
        "index",
        "--input",
        SAMPLE / "corpus.jsonl",
        "--index",
        "i",
        "--shards",
        3,
        "--scheduler",
        cluster.address,
    )
    files = ("--topics", SAMPLE / "topics.tsv", "--qrels", SAMPLE / "qrels.txt")
    command("compare", "--index", "i", *files, "--output", "there", "--scheduler", cluster.address)
    here = qlucene.compare("sample", setup=qlucene.Setup(indexes=tmp_path / "indexes"))
    qlucene.save(here, tmp_path / "here")
    runs = [{f.name: f.read_bytes() for f in tmp_path.glob(f"{n}/runs/**/*.*")} for n in ("here", "there")]
    assert len(runs[0]) == 6
    assert runs[0] == runs[1]


def test_workers_keep_their_shards_open(cluster, sharded):
    def opened():
        from qlucene.index.index import _reopened

        return _reopened.cache_info().misses

    index, before = Index(sharded[8].paths, client=cluster.client), cluster.client.run(opened)
    for model in ("dirichlet", "jm", "lucene-bm25", "dirichlet:mu=5"):
        index.search("honey bees", model)
    assert all(now - before[worker] <= 1 for worker, now in cluster.client.run(opened).items())


def test_a_killed_worker_changes_no_run(cluster, sharded, many_topics):
    index = Index(sharded[8].paths, client=cluster.client)
    run = with_a_worker_killed(
        cluster, lambda: index.search(many_topics, "twostage"), lambda: executing(cluster)
    )
    assert run.equals(sharded[1].search(many_topics, "twostage"))


def test_a_killed_worker_changes_no_index(cluster, sharded, models, assert_same_runs, tmp_path):
    source, target = sharded[1].paths[0].with_name("documents.jsonl"), tmp_path / "out" / "index"

    def writing():
        drafts = tmp_path.glob("out/.index.partial/*/.shard-*.partial/write.lock")
        with suppress(FileNotFoundError):
            return any(drafts) and executing(cluster)

    def build():
        return qlucene.build_index(source, target, IndexOptions(shards=8), client=cluster.client)

    built = with_a_worker_killed(cluster, build, writing)
    assert_same_runs(sharded[1], Index(built.paths), models[::4])
    assert list(target.parent.rglob(".*")) == []


def test_a_shard_that_workers_cannot_find_is_an_error(cluster, sharded, tmp_path):
    index = Index(shutil.copytree(sharded[3].paths[0], tmp_path / "copy"), client=cluster.client)
    index.statistics()
    shutil.rmtree(tmp_path / "copy" / "shard-002")
    for model in ("dirichlet", "lucene-bm25"):
        with pytest.raises(QluceneError, match=r"on a worker.*shard-002 does not exist"):
            index.search("honey bees", model)


def test_an_unreachable_scheduler_is_a_prompt_error(sharded, command, tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        address, start = f"tcp://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        done = command(
            "search",
            "--index",
            sharded[3],
            "--query",
            "bees",
            "--output",
            "run",
            "--scheduler",
            address,
            status=1,
        )
    assert done.stderr.startswith(f"error: cannot reach a Dask scheduler at '{address}'")
    assert time.monotonic() - start < 30
    assert not any(tmp_path.iterdir())


def test_a_scheduler_without_workers_is_an_error(bare_scheduler, sharded, monkeypatch):
    monkeypatch.setattr(remote, "WORKERLESS_SECONDS", 0.5)
    with pytest.raises(QluceneError, match="has had no workers"):
        Index(sharded[3].paths, client=bare_scheduler.address)
    client = remote._clients.pop(bare_scheduler.address)
    with client, pytest.raises(QluceneError, match="has had no workers"):
        Index(sharded[3].paths, client=client).search("bees", "lucene-bm25")


def test_losing_the_scheduler_is_an_error(bare_scheduler, sharded):
    from distributed import Client

    with (
        Client(bare_scheduler.address, timeout=2, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        index = Index(sharded[3].paths, client=client)
        waiting = pool.submit(index.search, "bees", "lucene-bm25")
        bare_scheduler.wait_for(lambda: client.futures)
        bare_scheduler.scheduler.kill()
        with pytest.raises(QluceneError, match="the Dask cluster failed"):
            waiting.result(60)
        with pytest.raises(QluceneError, match="the Dask cluster failed"):
            index.search("bees")
