"""Borrowed counts in the report."""

import pytest

import qlucene
from qlucene.report.rankings import topic_view


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    setup = qlucene.Setup(indexes=tmp_path_factory.mktemp("indexes"))
    return qlucene.compare("sample", ["exact-bm25", "spud+neighbours"], "AP", setup=setup)


def test_the_report_shows_borrowed_counts_and_their_lenders(comparison):
    (result,) = comparison.results
    topic = topic_view(result, "AP")["topics"][0]
    plain, borrowing = topic["rankings"]
    hit, lenders = borrowing["hits"][0], borrowing["lenders"][0]
    docno = result.runs["spud+neighbours"]["docno"][0]
    (side,) = qlucene.explain(result.collection.index, topic["text"], docno, "spud+neighbours").sides
    terms = [borrowing.get("terms", topic["terms"])[number] for number in hit[4::3]]
    assert hit[5::3] == pytest.approx(side.rows.set_index("term")["tf"][terms].tolist(), rel=5e-3)
    largest = side.loans.groupby("term")["source"].first()
    assert [text.split()[1] for text in lenders if text] == [largest[t] for t in terms if t in largest]
    assert any(lenders) and "lenders" not in plain


@pytest.mark.slow
def test_a_hit_opens_to_its_lenders(visit, comparison, tmp_path):
    page = visit(qlucene.save(comparison, tmp_path / "out") / "report.html")
    page.find_element("css selector", ".ranking:last-child summary").click()
    shown = [note.text for note in page.find_elements("css selector", "details[open] td .note")]
    lenders = topic_view(comparison.results[0], "AP")["topics"][0]["rankings"][1]["lenders"][0]
    assert shown and shown == [f"borrows from {text}" for text in lenders if text]
