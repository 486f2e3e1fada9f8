"""What the additions share by which a document borrows counts that are not its own."""

from dataclasses import dataclass
from typing import NamedTuple

from qlucene.errors import QluceneError
from qlucene.models import AbsoluteDiscount, Addition, LuceneModel, MaximumLikelihood, Model, TfIdf

NEIGHBOUR, TERM = "neighbour", "term"

_REFUSALS = {
    AbsoluteDiscount: "it would discount the borrowed counts away",
    MaximumLikelihood: "it is the model with no smoothing",
    TfIdf: "1 + ln tf has no meaning for a count below 1",
    LuceneModel: "Lucene scores only the counts in its index",
}


class Loan(NamedTuple):
    """The part of a document's count of `term` that came from one NEIGHBOUR or TERM, the `source`."""

    term: str
    lender: str
    source: str
    borrowed: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Borrowing(Addition):
    """Counts change. Lengths, numbers of distinct terms and the collection's statistics stay."""

    def check(self, model: Model) -> None:
        for kind, why in _REFUSALS.items():
            if isinstance(model, kind):
                raise QluceneError(
                    f"{model.name} does not take +{self.name}: {why}. "
                    "dirichlet, jm, twostage, spud and exact-bm25 do"
                )
