"""The pages in headless Chromium. `visit` also checks the console, the requests and stray scripts."""

import pytest
from typer.testing import CliRunner

from qlucene.cli import app

pytestmark = pytest.mark.slow
CSS = "css selector"


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector
    )


def fits_a_phone(page):
    page.set_window_size(390, 800)
    return page.execute_script(
        "const all = document.documentElement; return all.scrollWidth <= all.clientWidth"
    )


def test_the_topic_chooser_shows_each_systems_ranking(visit, odd, odd_report):
    page, (result,) = visit(odd_report), odd.results
    options = page.find_elements(CSS, ".topic option")
    for option, qid in zip(options, result.scores.topics, strict=True):
        option.click()
        assert texts(page, ".query")[0].startswith(f"Topic {qid}, 1 judged relevant")
        for place, run in enumerate(result.runs.values(), 1):
            assert texts(page, f".ranking:nth-child({place}) .id") == run["docno"][run["qid"] == qid].tolist()
    assert texts(page, ".ranking > p:last-child") == ["No hits."] * 3
    page.find_element(CSS, "input").send_keys("检索")
    assert texts(page, ".topic option") == ["q4: 检索"]
    assert "".join(texts(page, ".ranking:first-child .snippet mark")) == "检索"
    page.find_element(CSS, "input").send_keys("nothing")
    assert texts(page, ".query") == ["No topic matches."]
    assert fits_a_phone(page)


def test_a_hit_has_its_judgment_and_opens_to_its_contributions(visit, odd_report):
    page = visit(odd_report)
    assert texts(page, ".ranking:last-child .badge") == ["relevant (2)", "not relevant (0)", "unjudged"]
    assert texts(page, ".ranking:last-child .snippet")[2] == "Not in the index."
    page.find_element(CSS, ".ranking li.relevant summary").click()
    rows = [row.text for row in page.find_elements(CSS, "details[open] tbody tr")]
    assert [row.rsplit(maxsplit=1)[0] for row in rows] == ["cat 2", "no match", "score"]
    assert texts(page, ".same .id") == ["=1+1"] * 2


def test_documents_ids_and_labels_stay_text(visit, odd, odd_index, odd_report):
    page, name = visit(odd_report), list(odd.results[0].runs)[-1]
    assert {"</script><b>x", "=1+1", "_50%_", "文档一"} <= set(texts(page, ".id"))
    assert any(text.endswith(odd_index.text("</script><b>x")) for text in texts(page, ".text"))
    assert "<script>" in texts(page, ".query")[0]
    for where in ("td", "h3", "svg text"):
        assert name in texts(page, where)
    assert texts(page, "img") == []


def test_the_slider_moves_the_order_and_the_probabilities(visit, odd_index, tmp_path):
    query, path = "cats dogs </script><img src=x>", tmp_path / "explain.html"
    line = ["explain", "--index", str(odd_index), "--query", query, "--doc", "_50%_", "--html", str(path)]
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    page, orders, probabilities = visit(path), set(), set()
    assert texts(page, "#value") == ["μ = 1,000"]
    home, end = "\ue011", "\ue010"
    for choice, key, model in [
        (0, home, "dirichlet:mu=1"),
        (0, end, "dirichlet:mu=1e5"),
        (1, end, "jm:lambda=0.99"),
    ]:
        page.find_elements(CSS, "#model option")[choice].click()
        page.find_element(CSS, "#slider").send_keys(key)
        run = odd_index.search(query, model)
        assert [docno.removesuffix(" ★") for docno in texts(page, "#ranking .id")] == run["docno"].tolist()
        assert texts(page, "#ranking .score") == [f"−{-score:.4f}" for score in run["score"]]
        orders.add(tuple(run["docno"]))
        probabilities.add(texts(page, ".panel td:nth-child(4)")[0])
    assert len(orders) > 1
    assert len(probabilities) == 3
    page.find_element(CSS, "#ranking li:not(.asked) button").click()
    assert len(texts(page, ".panel")) == 2
    assert texts(page, ".query") == [f"Query{query}"]
    assert texts(page, "img") == []
    assert fits_a_phone(page)
