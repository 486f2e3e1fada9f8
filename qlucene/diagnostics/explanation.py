"""`explain`: a document's score term by term, with the exact model and Lucene's side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qlucene.additions.fields import Fields
from qlucene.diagnostics.loans import loans_of
from qlucene.diagnostics.token_rows import token_rows
from qlucene.display import Displayed
from qlucene.errors import QluceneError
from qlucene.index.index import Index
from qlucene.index.preparing import SINGLE
from qlucene.models import LanguageModel, Model, reference
from qlucene.models.base import GRID, Array
from qlucene.models.borrowing import Loan
from qlucene.models.departures import Departure
from qlucene.models.lucene import counterpart
from qlucene.models.reference import Evidence
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.request import RemoveQuery
from qlucene.pipeline.scorer import Plan
from qlucene.query import Terms, Topic

PRIOR, ENTROPY, EMPTY = "(prior)", "(query entropy)", "(no tokens)"
"""Rows that are no terms."""
STOP_WORD, UNKNOWN = "stop word", "not in the collection"
CLAMPED, SKIPPED, ZERO, FLOORED = "clamped", "skipped", "zero", "floored"
"""The values of `note`."""


@dataclass(frozen=True)
class Side:
    """One model's account of the documents."""

    model: str
    """With its estimated parameters as numbers."""
    lucene: bool
    rows: pd.DataFrame
    """A row for each document and term, whose `contribution`s add up to the document's score.

    docno, term, weight, tf, cf, df, length, stored_length, contribution, note; for a language model also
    p, probability, document_share and background_share (which add up to 1); for a clamp, `unclamped`;
    under +bigram, `bigram`, which is c(previous w, d) / c(previous, d); in Anserini's multifield
    search, `field_length`.
    A neural model's are those of `token_rows`.
    """
    scores: dict[str, float]
    differences: pd.Series | None
    """For two documents: each row's contribution to the first less that to the second, the largest first."""
    log_ratio: float | None
    """For two documents and an exact language model: ln P(q|first) - ln P(q|second), without the prior."""
    loans: pd.DataFrame
    """The borrowed parts of `tf`: docno, term, lender (neighbour or term), source, borrowed."""

    @property
    def ratio(self) -> float | None:
        """The likelihood ratio; NaN if both likelihoods are zero."""
        with np.errstate(over="ignore"):
            return None if self.log_ratio is None else float(np.exp(self.log_ratio))

    @property
    def winner(self) -> str | None:
        """The better of two documents; None for a tie."""
        lead = max(self.scores.values()) - min(self.scores.values())
        return max(self.scores, key=self.scores.__getitem__) if lead > GRID else None

    @property
    def deciding(self) -> list[str]:
        """The fewest rows that together outweigh all those in the loser's favour."""
        if self.differences is None or self.winner is None:
            return []
        sign = 1 if self.winner == next(iter(self.scores)) else -1
        favour = (sign * self.differences).dropna().sort_values(ascending=False, kind="stable")
        if np.isinf(favour.iloc[0]):
            return list(favour.index[np.isposinf(favour)])
        enough = favour.cumsum() + favour.clip(upper=0).sum() > GRID
        return list(favour.index[: enough.argmax() + 1])


@dataclass(frozen=True)
class Explanation(Displayed):
    model: str
    """As it was asked for."""
    docnos: tuple[str, ...]
    sides: tuple[Side, ...]
    """The model asked for, then its exact or Lucene counterpart if it has one, on the same weighted query.

    After a neural model comes the first stage's, or else `dirichlet`.
    """
    dropped: dict[str, str]
    """The words and terms of the query that do not count, each with the reason."""

    @property
    def scores(self) -> dict[str, float]:
        """What a search by `model` gives each document."""
        return self.sides[0].scores

    @property
    def rows(self) -> pd.DataFrame:
        """The rows of every side, under a `model` column."""
        each = {side.model: side.rows for side in self.sides}
        return pd.concat(each, names=["model"]).reset_index("model").reset_index(drop=True)


def _probabilities(model: LanguageModel, evidence: Evidence, on: Departure) -> dict[str, Array]:
    sizes = evidence.lengths(on), np.maximum(evidence.distinct, 1)[:, None]
    p = reference.collection_probability(model, evidence.statistics, on)
    probability = evidence.with_bigram(reference.probability(model, evidence.tf, *sizes, p))
    own, background = model.shares(evidence.tf, *sizes, p)
    own, background = evidence.with_bigram(own), (1 - evidence.bigram_weight) * background
    shares = {"document_share": own / probability, "background_share": background / probability}
    return {"p": p, "probability": probability} | shares


def _term_rows(model: Model, evidence: Evidence, docnos: Sequence[str], each: Array) -> pd.DataFrame:
    on, exact = model.departures, model.exact()
    statistics, tf = evidence.statistics, evidence.tf
    columns: dict[str, Any] = {"docno": np.array(docnos, object)[:, None], "term": evidence.terms}
    columns |= {"weight": evidence.weights, "tf": tf, "cf": statistics.cf, "df": statistics.df}
    columns |= {"length": evidence.length[:, None], "stored_length": evidence.stored_length[:, None]}
    if any(isinstance(addition, Fields) for addition in model.additions):
        columns["stored_length"] = np.nan  # Lucene has none for a weighted length
    if evidence.field_length is not None:
        columns["field_length"] = evidence.field_length
    if np.any(evidence.bigram_weight):
        columns["bigram"] = np.where(np.asarray(evidence.bigram_weight) > 0, evidence.bigram, np.nan)
    if isinstance(exact, LanguageModel):
        columns |= _probabilities(exact, evidence, on)
    columns["contribution"] = each
    notes = {ZERO: np.isneginf(each), FLOORED: statistics.cf == 0}
    if Departure.CLAMP in on:
        unclamped = reference.contributions(model, evidence, on ^ Departure.CLAMP)
        notes |= {CLAMPED: unclamped < 0, SKIPPED: tf == 0}
        columns["unclamped"] = np.where(unclamped < 0, unclamped, np.nan)
    columns["note"] = np.select(list(notes.values()), list(notes), "")
    rows = pd.DataFrame({name: np.broadcast_to(values, tf.shape).ravel() for name, values in columns.items()})
    counts = ("tf", "cf", "df", "length", "stored_length")
    return rows.astype({name: "Int64" for name in counts if (rows[name].dropna() % 1 == 0).all()})


def _differences(rows: pd.DataFrame) -> pd.Series:
    first, second = rows["contribution"].to_numpy().reshape(2, -1)
    differences = pd.Series(first - second, rows["term"][: len(first)])
    return differences.sort_values(key=np.abs, ascending=False, kind="stable")


def _loans(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["docno", *Loan._fields])


def _token_side(model: Model, rows: pd.DataFrame) -> Side:
    scores = rows.groupby("docno", sort=False)["contribution"].sum().to_dict()
    differences = _differences(rows) if len(scores) == 2 else None
    log_ratio = None if differences is None else float(differences.sum())
    return Side(str(model), False, rows, scores, differences, log_ratio, _loans([]))


@np.errstate(invalid="ignore")  # a likelihood of zero has no shares, and two of them no ratio
def side_of(plan: Plan, docnos: Sequence[str]) -> Side:
    """The plan's one query against any number of documents."""
    model = plan.models[0]
    (evidence,) = plan.evidence([docnos])
    each, empty = reference.contributions(model, evidence), np.where(evidence.length > 0, 0, -np.inf)
    offset, scale = model.score_form(evidence.weights)
    others = {PRIOR: scale * evidence.prior, ENTROPY: np.full(len(docnos), offset), EMPTY: empty}
    parts = [_term_rows(model, evidence, docnos, scale * each)] + [
        pd.DataFrame({"docno": docnos, "term": name, "contribution": values, "note": ""})
        for name, values in others.items()
        if values.any()
    ]
    rows = pd.concat(parts).sort_values("docno", key=lambda ids: ids.map(docnos.index), kind="stable")
    scores = model.presented(reference.score(model, evidence), evidence.weights)
    differences = log_ratio = None
    if len(docnos) == 2:
        differences = _differences(rows)
        if isinstance(model, LanguageModel):
            log_ratio = float(np.subtract(*(each.sum(axis=1) + empty)))
    scored = dict(zip(docnos, scores.tolist(), strict=True))
    loans = _loans([(docno, *loan) for docno in docnos for loan in loans_of(plan, docno, evidence.terms)])
    return Side(
        str(model), bool(model.departures), rows.reset_index(drop=True), scored, differences, log_ratio, loans
    )


def _stop_words(index: Index, query: Topic) -> list[str]:
    """The words that the analyzer turns into nothing."""
    words = [] if isinstance(query, Terms) else query.split() if isinstance(query, str) else list(query)
    words = [word for word in dict.fromkeys(words) if any(map(str.isalnum, word))]
    return [word for word, tokens in zip(words, index.tokens(words), strict=True) if not tokens]


def explain(
    index: Index,
    query: Topic,
    docnos: str | Sequence[str],
    model: System = "dirichlet",
    *,
    qid: str = SINGLE,
    remove_query: RemoveQuery = False,
    qrels: pd.DataFrame | None = None,
) -> Explanation:
    """Account for the score of one document, or of two and the difference between them.

    Feedback and estimates are as in a search; `remove_query` and `qrels` go by the topic's id, `qid`.
    """
    docnos = (docnos,) if isinstance(docnos, str) else tuple(map(str, docnos))
    if not 1 <= len(set(docnos)) == len(docnos) <= 2:
        raise QluceneError(
            f"explain takes one document, or two different ones, not {', '.join(docnos) or 'none'}"
        )
    asked = parse_model(model)
    planned = partial(index.plan, {qid: query}, remove_query=remove_query, qrels=qrels)
    plan, by_tokens = planned(asked.require_scoring()), None
    if tokens := next(plan.scorer.token_scores(plan, [docnos]), None):
        by_tokens = _token_side(
            plan.models[0], token_rows(index, plan.queries.texts[0] or "", docnos, tokens)
        )
        lexical = asked.first.scoring() if asked.inputs() else None
        plan = planned(lexical or "dirichlet")
        plan.models[0].check_search()
    dropped = dict.fromkeys(_stop_words(index, query), STOP_WORD) | dict.fromkeys(plan.dropped, UNKNOWN)
    if by_tokens:
        beside = [side_of(plan, docnos)] if len(plan.queries.terms) else []
        return Explanation(str(asked), docnos, (by_tokens, *beside), dropped)
    if not len(plan.queries.terms):
        why = (
            ", ".join(f"{word!r}: {reason}" for word, reason in list(dropped.items())[:10])
            or "it has no words"
        )
        raise QluceneError(f"no term of the query counts ({why}), so there is no score to explain")
    plans = [plan]
    if other := counterpart(plan.models[0]):
        plans.append(index.plan(plan.queries, other))
    sides = tuple(side_of(each, docnos) for each in plans if len(each.queries.terms))
    return Explanation(str(asked), docnos, sides, dropped)
