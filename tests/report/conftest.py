import base64
import gzip
import json
import os
import shutil
from pathlib import Path

import lxml.html
import pytest

import qlucene

SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 2'>"
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
)


@pytest.fixture(scope="session")
def page_data():
    """The data that a page holds for its scripts, a dict a collection."""

    def read(path):
        packed = lxml.html.parse(path).xpath("//script[@type='application/gzip']/text()")
        return [json.loads(gzip.decompress(base64.b64decode(each))) for each in packed]

    return read


@pytest.fixture(scope="session")
def setup(tmp_path_factory):
    return qlucene.Setup(indexes=tmp_path_factory.mktemp("indexes"))


@pytest.fixture(scope="session")
def odd_index(make_index):
    """Ids and texts that are markup, formulas or Chinese."""
    documents = {
        "</script><b>x": f"cats {SCRIPT}",
        "=1+1": "cats cats and dogs & <!-- mice",
        "_50%_": "dogs " * 30 + "cats",
        "__proto__": "constructor mice",
        "文档一": "信息检索 cats birds",
    }
    return make_index(documents, shards=2)


@pytest.fixture(scope="session")
def odd(odd_index, tmp_path_factory):
    """A comparison with a foreign run, a topic without hits and a judged topic without a query."""
    folder = tmp_path_factory.mktemp("odd")
    (folder / "topics.tsv").write_text(f"=q_1%\tcats {SCRIPT}\n</script>\tdogs mice\nq3\tzebra\nq4\t检索\n")
    judged = ["=q_1% 0 =1+1 2", "=q_1% 0 _50%_ 0", "</script> 0 _50%_ 1", "q3 0 =1+1 1", "q4 0 文档一 1"]
    (folder / "qrels.txt").write_text("\n".join([*judged, "q5 0 =1+1 1\n"]))
    (folder / "run").write_text("=q_1% Q0 =1+1 1 3 x\n=q_1% Q0 _50%_ 2 2 x\n=q_1% Q0 gone 3 1 x\n")
    dataset = qlucene.dataset_from_files(
        index=odd_index.paths, topics=folder / "topics.tsv", qrels=folder / "qrels.txt"
    )
    return qlucene.compare(dataset, ["dirichlet", "mle"], runs={"_中文$x^$<b>%": folder / "run"})


@pytest.fixture(scope="session")
def odd_report(odd, tmp_path_factory):
    return qlucene.save(odd, tmp_path_factory.mktemp("report") / "out") / "report.html"


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser  # with both paths given, Selenium downloads nothing
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * as_root]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        started.implicitly_wait(10)
        yield started


@pytest.fixture
def visit(chromium):
    """Open a page. It must log nothing, run no script of a document's, and ask for nothing but itself."""
    opened = []

    def load(path):
        opened.append(Path(path).resolve().as_uri())
        chromium.set_window_size(1366, 900)
        chromium.get(opened[-1])
        chromium.find_element("css selector", ".ranking")
        return chromium

    chromium.get("about:blank")
    chromium.get_log("performance")
    yield load
    assert chromium.get_log("browser") == []
    assert chromium.execute_script("return window.ran") is None
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    asked = {
        each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in asked if not url.startswith("data:")} == set(opened)
