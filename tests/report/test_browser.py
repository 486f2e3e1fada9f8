"""The pages in headless Chromium. `visit` also checks the console, the requests and stray scripts."""

from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import lxml.etree
import pytest
from typer.testing import CliRunner

import qlucene
from qlucene.cli import app
from qlucene.report import figures, rankings

pytestmark = pytest.mark.slow
CSS = "css selector"
HEBREW, LONG_WORD = "חתול שחור ישן, וגם כלב!", "w" * 200
A4_WIDTH = 680
"""In CSS pixels, between margins of 15 mm."""


def waiting(page):
    return pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait(page, 10, 0.05)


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
            assert (
                texts(page, f".ranking:nth-child({place}) > ol .id")
                == run["docno"][run["qid"] == qid].tolist()
            )
    assert texts(page, ".ranking > .empty") == ["No hits."] * 3
    page.find_element(CSS, "input").send_keys("检索")
    assert texts(page, ".topic option") == ["\u2068q4\u2069: \u2068检索\u2069"]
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
    assert texts(page, ".same .id") == ["=1+1"] * 3  # one of them among the missed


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
    assert texts(page, "#hits") == [f"the {len(odd_index.search(query))} hits"] == ["the 4 hits"]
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
    button = page.find_element(CSS, "#ranking li:not(.asked) button")
    docno = button.get_attribute("data-id")
    button.send_keys(" ")
    assert len(texts(page, ".panel")) == 2
    focused = page.switch_to.active_element
    assert [focused.get_attribute(name) for name in ("data-id", "aria-pressed")] == [docno, "true"]
    assert texts(page, ".query") == [f"Query{query}"]
    assert texts(page, "img") == []
    assert fits_a_phone(page)


@pytest.fixture(scope="module")
def two(setup, make_index, tmp_path_factory):
    """Two collections, long names and many measures, on a page that is alone and leaves topics out."""
    folder = tmp_path_factory.mktemp("two")
    (folder / "topics.tsv").write_text(f"a&b#1%\tחתול כלב\n2\t{LONG_WORD}\n", "utf-8")
    (folder / "qrels.txt").write_text("a&b#1% 0 hebrew 1\n2 0 long 1\n")
    index = make_index({"hebrew": HEBREW, "long": f"{LONG_WORD} cats", "d" * 200: f"חתול {LONG_WORD}"})
    own = qlucene.dataset_from_files(
        index=index.paths, topics=folder / "topics.tsv", qrels=folder / "qrels.txt"
    )
    models = [
        "exact-bm25",
        "dirichlet:mu=5000,candidates=all,oov=floor,prior=length,score=kl+rerank:jm:prior=length",
    ]
    measures = ["AP", "nDCG(gains={0:0,1:1,2:3,3:7})@10", *(f"nDCG@{depth}" for depth in range(990, 1000))]
    comparison = qlucene.compare(["sample", replace(own, name="n" * 120)], models, measures, setup=setup)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rankings, "HITS", 400)
        patch.setattr(figures, "save_figure", lambda figure, path: None)
        qlucene.write_report(comparison, folder / "report.html")
    return comparison, folder / "report.html"


def centred(page, element):
    """Selenium would scroll it under the sticky bar."""
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    return element


def topic_on_show(page, place=1):
    """Its id, once the address and the screen agree on it."""
    (qid,) = parse_qs(urlsplit(page.current_url).fragment)["topic"]
    seen = """const [link, id] = [document.querySelector(arguments[0]), arguments[1]];
        const top = link?.getBoundingClientRect().top;
        return link?.textContent === id && top > 0 && top < innerHeight"""
    waiting(page).until(lambda _: page.execute_script(seen, f"#topics-{place} .query bdi", qid))
    return qid


def test_one_click_reaches_the_largest_gain_or_loss_and_a_reload_stays_there(visit, two):
    page, values = visit(two[1]), two[0].results[0].scores.of("AP")
    changes = values.iloc[:, 1] - values.iloc[:, 0]
    for words, qid in [("Gains most", changes.idxmax()), *[("Loses most", changes.idxmin())] * 2]:
        centred(page, page.find_element("partial link text", words)).click()
        assert topic_on_show(page) == qid
        assert texts(page, "#topics-1 .ranking > ol")
    page.refresh()
    assert topic_on_show(page) == changes.idxmin()
    for place in (0, 2, -2):
        drawing = centred(page, page.find_element(CSS, "figure[data-system] svg"))
        plot = drawing.find_elements(CSS, "path[style*='#ffffff']")[1]
        across = ((place % len(changes) + 0.5) / len(changes) - 0.5) * plot.rect["width"]
        pytest.importorskip("selenium.webdriver").ActionChains(page, 0).move_to_element_with_offset(
            plot, round(across), 0
        ).click().perform()
        assert changes[topic_on_show(page)] == changes.sort_values(ascending=False).iloc[place]
    centred(page, page.find_element(CSS, ".order")).find_element(CSS, "[value=losses]").click()
    assert topic_on_show(page) == changes.idxmin()


def test_the_switch_names_the_collection_and_any_topic_id_has_an_address(visit, two):
    page = visit(two[1])
    assert texts(page, ".finding")[0].startswith("On sample (20 topics), ")
    page.find_element(CSS, "a[href='#topics-1']").click()
    page.find_elements(CSS, "#collection-1 .current option")[1].click()
    assert page.current_url.endswith("#topics-2")
    assert texts(page, ".current :checked") == [result.name for result in two[0].results]
    assert page.execute_script("return document.activeElement.getBoundingClientRect().top") < 20
    page.find_element(CSS, "#topics-2 input").send_keys("כלב חתול")
    page.refresh()
    assert topic_on_show(page, 2) == "a&b#1%"
    directions = (
        "return [...document.querySelectorAll(arguments[0])].map((e) => getComputedStyle(e).direction)"
    )
    hebrew = "#topics-2 :is(.query > [dir], li.relevant .snippet, li.relevant .text)"
    assert page.execute_script(directions, hebrew) == ["rtl"] * 5


def test_find_takes_words_in_any_order_and_knows_the_topics_left_out(visit, two, page_data):
    page, result = visit(two[1]), two[0].results[0]
    view = page_data(two[1])[0]
    assert sorted(each["id"] for each in view["topics"] + view["left_out"]) == sorted(result.scores.topics)
    topic = view["left_out"][0]
    page.find_element(CSS, "input").send_keys(" ".join(reversed(topic["text"].upper().split())))
    assert topic_on_show(page) == topic["id"]
    assert "left out" in texts(page, ".query")[0]
    shown = [note.split()[1] for note in texts(page, "#topics-1 .ranking .note")]
    assert shown == [f"{value:.4f}" for value in result.scores.of("AP").loc[topic["id"]]]


def test_missed_documents_have_ranks_and_reasons(visit, odd_report, two, page_data):
    page, result = visit(two[1]), two[0].results[0]
    topics = page_data(two[1])[0]["topics"]
    place = next(place for place, topic in enumerate(topics) if topic["rankings"][0]["lower"])
    page.find_elements(CSS, "#topics-1 .topic option")[place].click()
    run = result.runs["exact-bm25"].query("qid == @topics[@place]['id'] and rank < 10")
    relevant = result.collection.qrels.query("qid == @topics[@place]['id'] and label > 0")["docno"]
    missed = "#topics-1 .ranking:first-child .missed"
    assert set(texts(page, f"{missed} .id")) == set(relevant) - set(run["docno"])
    assert len(texts(page, f"{missed} .why")) == len(texts(page, f"{missed} .id"))
    page = visit(odd_report)
    page.find_elements(CSS, ".topic option")[1].click()
    assert texts(page, ".missed > .note") == ["None.", "1 not retrieved.", "1 not retrieved."]
    assert texts(page, ".why") == ["Its likelihood is zero: it lacks “\u2068mice\u2069”."]


@pytest.mark.parametrize("media", ["screen", "print"])
def test_no_number_or_marked_word_is_hidden_and_no_link_is_dead(visit, two, media):
    page = visit(two[1])
    page.set_window_size(*{"screen": (1366, 900), "print": (A4_WIDTH, 900)}[media])
    page.find_elements(CSS, "#topics-2 .topic option")[1].click()
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    hidden = page.execute_script("""
        document.querySelector("#topics-2 .ranking details").open = true;
        return [...document.querySelectorAll("td, th, .score, .snippet mark")].filter((each) => {
          const own = each.getBoundingClientRect();
          const around = each.closest(".snippet, li, .scroll").getBoundingClientRect();
          const right = Math.min(around.right, document.documentElement.clientWidth);
          return each.checkVisibility() && (own.right > right + 1 || own.bottom > around.bottom + 1);
        }).map((each) => each.textContent)""")
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert hidden == []
    assert set(two[0].summary["measure"]) <= set(texts(page, "#results-1 th"))
    links = page.execute_script("return [...document.links].map((each) => each.getAttribute('href'))")
    ids = page.execute_script("return [...document.querySelectorAll('[id]')].map((each) => `#${each.id}`)")
    assert {link for link in links if not link.startswith("#collection=")} <= set(ids)


def test_a_figure_is_saved_from_the_page_alone(visit, two, tmp_path):
    page, saved = visit(two[1]), tmp_path / "precision-recall.svg"
    page.execute_cdp_cmd("Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.find_element(CSS, "#precision-1 .save").click()
    waiting(page).until(lambda _: saved.exists())
    assert "exact-bm25" in lxml.etree.parse(saved).xpath("//text()")
