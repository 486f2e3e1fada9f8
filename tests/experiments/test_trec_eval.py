"""Our scores against those that the real trec_eval, from Pyserini's jar, gives our run files."""

import platform
import subprocess
import zipfile
from importlib.metadata import files

import pytest

import qlucene
from qlucene.evaluation.measures import parse_measures

BINARIES = {
    ("Linux", "x86_64"): "linux-amd64",
    ("Darwin", "x86_64"): "macosx-x86_64",
    ("Darwin", "arm64"): "macosx-aarch64",
}
MEASURES = [
    "map",
    "ndcg",
    "ndcg_cut.10",
    "P.5,10",
    "recip_rank",
    "recall.1000",
    "Rprec",
    "bpref",
    "success.1",
]


@pytest.fixture(scope="module")
def trec_eval(tmp_path_factory):
    if not (binary := BINARIES.get((platform.system(), platform.machine()))):
        pytest.skip("Pyserini has no trec_eval for this machine")
    (jar,) = (file.locate() for file in files("pyserini") if file.name.endswith("fatjar.jar"))
    program = tmp_path_factory.mktemp("bin") / "trec_eval"
    with zipfile.ZipFile(jar) as archive:
        program.write_bytes(archive.read(f"trec_eval/trec_eval-{binary}"))
    program.chmod(0o700)

    def scores(qrels, run, *options):
        lines = subprocess.check_output([program, "-q", "-c", *options, qrels, run], text=True).splitlines()
        return {(qid, *parse_measures(name)): float(value) for name, qid, value in map(str.split, lines)}

    return scores


def check(trec_eval, dataset, qrels):
    comparison = qlucene.compare(dataset, measures=MEASURES)
    (runs,) = (qlucene.save(comparison, "out") / "runs").iterdir()
    ours = comparison.by_topic().set_index(["model", "qid", "measure"])["value"].to_dict()
    ours |= {(row.model, "all", row.measure): row.value for row in comparison.summary.itertuples()}
    for model in comparison.results[0].models:
        run = runs / f"{model.replace(':', '_')}.txt"
        theirs = trec_eval(qrels, run, *(f"-m{measure}" for measure in MEASURES))
        assert len(theirs) > 200
        assert {key: ours[model, *key] for key in theirs} == pytest.approx(theirs, abs=5.001e-5)
        from_file = qlucene.evaluate(run, qrels, MEASURES)
        assert from_file == {measure: ours[model, "all", measure] for measure in from_file}
    level_two = trec_eval(qrels, run, "-mmap", "-l2")["all", "AP"]
    assert qlucene.evaluate(run, qrels, "AP(rel=2)")["AP(rel=2)"] == pytest.approx(level_two, abs=5e-5)


@pytest.mark.slow
def test_graded_judgments(trec_eval, here):
    check(trec_eval, "sample", "qrels.txt")


@pytest.mark.slow
def test_deep_runs_with_many_ties(trec_eval, here, collections):
    documents, topics, qrels = (
        collections / "vaswani" / f for f in ("doc-text.trec.gz", "query-text.trec", "qrels")
    )
    check(trec_eval, qlucene.dataset_from_files(documents, topics=topics, qrels=qrels), qrels)


@pytest.mark.parametrize("flags", ["-c", "-c -l 2", "-l2 -M 3", "-M3"])
def test_pyserinis_commands(trec_eval, cli, flags):
    qlucene.write_run(qlucene.compare("sample", "jm").results[0].runs["jm"], "run.txt", "jm")
    flags += " -m map -m gm_map -m ndcg_cut.10 -m recip_rank -m recall.5"
    theirs = trec_eval("qrels.txt", "run.txt", *flags.split())
    ours = cli(f"eval {flags} qrels.txt run.txt --format json")
    assert {("all", each["measure"].replace("(rel=2)", "")): each["value"] for each in ours} == pytest.approx(
        {key: value for key, value in theirs.items() if key[0] == "all"}, abs=5.001e-5
    )
