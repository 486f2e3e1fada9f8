"""The data of the report's topic view: the top hits, their judgments, texts and term contributions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qlucene.diagnostics.loans import loans_of
from qlucene.experiments.comparison import Result, relevance_level
from qlucene.experiments.naming import shareable
from qlucene.models import LanguageModel, Model, reference
from qlucene.models.base import Array
from qlucene.models.reference import Evidence
from qlucene.pipeline.retrieval import Retrieval, Retrieve
from qlucene.pipeline.runner import Runner
from qlucene.pipeline.scorer import Plan
from qlucene.report.misses import NO_MISSES, Misses, misses, reasons
from qlucene.report.pages import excerpt, query_text, word_forms

DEPTH = 10
UNITS = 1000
"""To a point of score: whole numbers take less room."""
HITS, DOCUMENTS, CONTRIBUTIONS, TEXT_BYTES = 200_000, 20_000, 600_000, 4_000_000
"""What a page may hold, shared among its collections. These keep it to some 10 MB."""
LEFT_OUT_BYTES = 1_000_000
"""For the queries of the topics whose rankings do not fit."""
MOST_TERMS, LONGEST_TEXT, LONGEST_QUERY = 20, 3000, 1500

_BY_DOCUMENT = ("tf", "length", "stored_length", "distinct", "prior")
"""The parts of plain evidence that have a row for each document."""
_Tops = dict[str, tuple[Array, Array]]
"""One system's best documents and their scores, by topic."""
_NO_HITS = np.empty(0, object), np.empty(0)


def _tops(run: pd.DataFrame) -> _Tops:
    top = run[run["rank"] < DEPTH]
    docnos, scores = top["docno"].to_numpy(object), top["score"].to_numpy(float)
    return {str(qid): (docnos[rows], scores[rows]) for qid, rows in top.groupby("qid").indices.items()}


def _affordable(
    values: pd.DataFrame,
    baseline: str,
    tops: dict[str, _Tops],
    missed: dict[str, dict[str, Misses]],
    share: float,
) -> tuple[list[str], int]:
    """The topics that fit the page, and the number of their hits.

    Each system's largest gain and loss are always there, then the topics on which the systems differ most.
    """
    changes = values.sub(values[baseline], axis=0)
    chosen = {*changes.idxmax()[changes.max() > 0], *changes.idxmin()[changes.min() < 0]}
    spread = (values.max(axis=1) - values.min(axis=1)).sort_values(ascending=False, kind="stable")
    docnos, hits = set[str](), 0
    for qid in dict.fromkeys([*chosen, *spread.index]):
        if qid not in chosen and (hits >= share * HITS or len(docnos) > share * DOCUMENTS):
            break
        chosen.add(qid)
        for name, top in tops.items():
            lower = [miss.docno for miss in missed[name].get(qid, NO_MISSES).shown]
            docnos.update(top.get(qid, _NO_HITS)[0], lower)
            hits += DEPTH + len(lower)
    return [qid for qid in values.index if qid in chosen], hits


def _left_out(result: Result, values: pd.DataFrame, share: float) -> list[dict[str, Any]]:
    """Enough of the topics without rankings to find them and show their scores."""
    size = min(LONGEST_QUERY, int(share * LEFT_OUT_BYTES / max(len(values), 1)))
    queries = result.collection.dataset.topics
    return [
        {"id": qid, "values": row, "text": excerpt(query_text(queries.get(qid, "")), size)}
        for qid, row in zip(values.index, values.round(6).to_numpy().tolist(), strict=True)
    ]


class _Evidences:
    """What the systems' scores are made of. Those that score a query's own terms share their counts."""

    def __init__(self, result: Result, docnos: dict[str, dict[str, list[str]]]) -> None:
        """`docnos` are the documents to explain, by system and topic."""
        self._result, self._docnos = result, docnos
        self._shared: dict[str, tuple[dict[str, int], Evidence]] = {}

    def _plan(self, scoring: Retrieval, qids: Iterable[str]) -> Plan:
        request = self._result.collection.request
        queries = (
            request.queries if (qids := list(qids)) == list(request.queries) else request.queries.select(qids)
        )
        return Runner(self._result.collection.index, replace(request, queries=queries)).plan(scoring)

    def _share(self, plan: Plan) -> None:
        rows: dict[str, dict[str, int]] = {qid: {} for qid in plan.queries.ids}
        for by_topic in self._docnos.values():
            for qid, own in rows.items():
                for docno in by_topic.get(qid, ()):
                    own.setdefault(docno, len(own))
        evidences = plan.evidence([list(own) for own in rows.values()])
        self._shared |= zip(rows, zip(rows.values(), evidences, strict=True), strict=True)

    def _of_shared(self, qid: str, docnos: list[str]) -> Evidence:
        rows, whole = self._shared[qid]
        own = np.array([rows[docno] for docno in docnos])
        return replace(whole, **{name: getattr(whole, name)[own] for name in _BY_DOCUMENT})

    def of(self, name: str) -> Iterator[tuple[str, Plan, Model, Evidence]]:
        """For each topic with hits, the model that scored them: with its fold's parameters and estimates."""
        result, docnos, tuning = self._result, self._docnos[name], self._result.tunings.get(name)
        folds = [(tuning.model_at(each.point), each.topics) for each in tuning.choices] if tuning else []
        for model, topics in folds or [(result.models[name], list(result.collection.request.queries))]:
            qids = [qid for qid in topics if qid in docnos]
            if not (qids and (scoring := model.scoring(DEPTH))):
                continue
            plan = self._plan(scoring, qids)
            if not _shares_counts(scoring) or result.collection.index.reader.deleted:
                evidences = plan.evidence([docnos[qid] for qid in plan.queries.ids])
            else:
                if not self._shared.keys() >= set(qids):
                    self._share(plan)
                evidences = (self._of_shared(qid, docnos[qid]) for qid in plan.queries.ids)
            for position, evidence in enumerate(evidences):
                yield plan.queries.ids[position], plan, plan.model_for(position), evidence


def _shares_counts(scoring: Retrieval) -> bool:
    """Whether its evidence is just the index's counts of the query's known terms."""
    model = scoring.model
    return (
        model.is_plain
        and not (scoring.rm3 or model.keeps_unknown_terms)
        and model.parameters().get("prior", "none") == "none"
        and type(model).log_prior in (Model.log_prior, LanguageModel.log_prior)
    )


def _accounts(model: Model, evidence: Evidence, parts: Array, absent: Array, most: int) -> list[list[Any]]:
    """For each document: its score had it matched nothing, the gain of the terms not listed, and then the
    number, tf and gain of the `most` matched terms that gain most. In `UNITS`, those add up to its score.

    `parts` are the terms' contributions, and `absent` what they would be with no match.
    """
    absent[absent == -np.inf] = 0  # without smoothing, there is no score without a term
    offset, scale = model.score_form(evidence.weights)
    gains = scale * (parts - absent)
    base = offset + scale * (absent.sum(axis=1) + evidence.prior)
    order = np.where(evidence.tf > 0, -gains, np.inf).argsort(axis=1, kind="stable")
    documents = np.arange(len(order))[:, None]
    tf, gains = evidence.tf[documents, order[:, :most]], UNITS * gains[documents, order]
    rows = np.empty((len(tf), 2 + 3 * tf.shape[1]))
    rows[:, 0], rows[:, 1] = UNITS * base, gains[:, most:].sum(axis=1)
    rows[:, 2::3], rows[:, 3::3], rows[:, 4::3] = order[:, :most], tf, gains[:, :most]
    whole = np.rint(np.where(np.isfinite(rows), rows, 0)).astype(np.int64).tolist()
    if (tf % 1).any():  # a weighted or borrowed count is a fraction
        for row, counts in zip(whole, tf.tolist(), strict=True):
            row[3::3] = [int(count) if count % 1 == 0 else float(f"{count:.3g}") for count in counts]
    return [row[: 2 + 3 * matched] for row, matched in zip(whole, (tf > 0).sum(axis=1).tolist(), strict=True)]


def _lenders(plan: Plan, docno: str, terms: Array) -> list[str]:
    """For each term, the neighbour and the other term that lend the document most of it."""
    sources: dict[str, dict[str, list[str]]] = {term: {} for term in terms}
    for loan in loans_of(plan, docno, terms):
        sources[loan.term].setdefault(loan.lender, []).append(loan.source)
    return [
        "; ".join(
            f"{lender} {first}" + (f" +{len(rest)}" if rest else "")
            for lender, (first, *rest) in each.items()
        )
        for each in sources.values()
    ]


def topic_view(result: Result, measure: str, share: float = 1) -> dict[str, Any]:
    """What report.js reads. A hit is a document's number, its score and, but in foreign runs, its account."""
    collection, index = result.collection, result.collection.index
    values = result.scores.of(measure)
    tops = {name: _tops(result.runs[name]) for name in values}
    qrels, level = collection.qrels, relevance_level(measure)
    relevant = qrels[qrels["label"] >= level]
    missed = misses(
        {name: result.runs[name].iloc[result.judged[name].rows] for name in values}, relevant, DEPTH
    )
    indexed = set(relevant["docno"][index.contains(relevant["docno"].to_numpy(object))])
    qids, count = _affordable(values, result.scores.baseline, tops, missed, share)
    most = min(MOST_TERMS, max(1, int(share * CONTRIBUTIONS / count)))
    numbers: dict[str, int] = {}
    topics: dict[str, dict[str, Any]] = {
        qid: {"id": qid, "values": row, "judged": [], "relevant": 0, "rankings": []}
        | {"text": excerpt(query_text(collection.dataset.topics.get(qid, "")), LONGEST_QUERY)}
        | {"terms": list(collection.request.queries.get(qid, ()))}
        for qid, row in zip(qids, values.loc[qids].to_numpy().tolist(), strict=True)
    }
    explained = {
        name: {
            qid: [
                *tops[name][qid][0],
                *(miss.docno for miss in missed[name].get(qid, NO_MISSES).shown if miss.docno in indexed),
            ]
            for qid in topics
            if qid in tops[name]
        }
        for name in result.models
    }
    evidences = _Evidences(result, explained)
    for name, top in tops.items():
        for qid, topic in topics.items():
            docnos, scores = top.get(qid, _NO_HITS)
            hits = zip(docnos, scores.round(4).tolist(), strict=True)
            ranking = [[numbers.setdefault(docno, len(numbers)), score] for docno, score in hits]
            below = missed[name].get(qid, NO_MISSES)
            lower = [
                {"rank": rank, "hit": [numbers.setdefault(docno, len(numbers)), score and round(score, 4)]}
                for docno, rank, score in below.shown
            ]
            topic["rankings"].append({"hits": ranking, "lower": lower} | below.counts())
        last = None
        for qid, plan, model, evidence in evidences.of(name) if name in result.models else ():
            own = topics[qid]["rankings"][-1]
            if (terms := evidence.terms.tolist()) != topics[qid]["terms"]:
                own["terms"] = terms
            if model is not last:  # it seldom differs by topic
                last, exact = model, model.exact()
                label = Retrieve(model) != result.models[name] and shareable(str(model))
            if label:
                own["model"] = label
            shown = missed[name].get(qid, NO_MISSES).shown
            known = [pair for pair in zip(own["lower"], shown, strict=True) if pair[1].docno in indexed]
            parts, absent = (
                reference.contributions(exact, each, model.departures)
                for each in (evidence, replace(evidence, tf=0 * evidence.tf))
            )
            told = reasons(model, evidence, parts, [miss for _, miss in known])
            for (entry, _), (score, why) in zip(known, told, strict=True):
                entry["hit"][1] = score
                entry |= why
            scored = [*own["hits"], *(entry["hit"] for entry, _ in known)]
            for hit, account in zip(scored, _accounts(model, evidence, parts, absent, most), strict=True):
                hit += account
            listed = zip(top[qid][0], (evidence.terms[hit[4::3]] for hit in own["hits"]), strict=True)
            if model.additions and any(
                map(any, lenders := [_lenders(plan, docno, terms) for docno, terms in listed])
            ):
                own["lenders"] = lenders
    for qid, docno, label in qrels[qrels["qid"].isin(qids)][["qid", "docno", "label"]].to_numpy().tolist():
        topics[qid]["relevant"] += label >= level
        topics[qid]["judged"] += [(numbers[docno], label)] if docno in numbers else []
    ids = np.array(list(numbers), object)
    held, lengths = index.contains(ids), np.full(len(ids), None)
    lengths[held] = index.lengths(ids[held]).tolist()
    size = min(LONGEST_TEXT, int(share * TEXT_BYTES / max(len(ids), 1)))
    stored = iter(index.stored.texts(ids[held]))
    texts = [excerpt(next(stored), size) if here else "" for here in held]
    terms = {term for t in topics.values() for part in (t, *t["rankings"]) for term in part.get("terms", ())}
    return {
        "systems": list(tops),
        "baseline": list(tops).index(result.scores.baseline),
        "measure": measure,
        "level": level,
        "units": UNITS,
        "topics": list(topics.values()),
        "left_out": _left_out(result, values.drop(qids), share),
        "without_own": [qid for qid in qids if qid in collection.request.excluded],
        "documents": list(zip(numbers, lengths.tolist(), texts, strict=True)),
        "forms": word_forms(index, texts, terms),
        "limits": {"depth": DEPTH, "terms": most, "bytes": size},
    }
