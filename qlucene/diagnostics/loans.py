"""Where a document's borrowed counts came from."""

from qlucene.index.lexical_scorer import LexicalScorer
from qlucene.models.base import Array
from qlucene.models.borrowing import Borrowing, Loan
from qlucene.pipeline.scorer import Plan


def loans_of(plan: Plan, docno: str, features: Array) -> list[Loan]:
    """By term, the largest first."""
    if not any(isinstance(addition, Borrowing) for addition in plan.models[0].additions):
        return []
    from qlucene.engine.borrowed import borrowed_in  # and with it Numba

    assert isinstance(plan.scorer, LexicalScorer)
    counts = borrowed_in(plan.scorer.counts)
    assert counts
    loans = counts.loans(int(counts.base.require([docno])[0]), features)
    return sorted(loans, key=lambda loan: (loan.term, -loan.borrowed))
