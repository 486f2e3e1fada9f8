"""What the report measures beyond the comparison: precision by recall, sensitivity, Lucene's departures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from qlucene.diagnostics.crosschecking import crosscheck
from qlucene.diagnostics.departures import Departures
from qlucene.errors import QluceneError
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import aggregate, parse_measures
from qlucene.evaluation.significance import TIE
from qlucene.experiments.collection import Collection, with_own_document
from qlucene.experiments.comparison import Result, relevance_level
from qlucene.experiments.experiment import DEFAULT_MODELS
from qlucene.experiments.grids import named_addresses
from qlucene.experiments.tuning import sweep
from qlucene.models import LuceneBM25, Model
from qlucene.models.lucene import counterpart
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.retrieval import Retrieve
from qlucene.pipeline.stage import Stage

_FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.95)
VALUES = {
    "mu": (10, 30, 100, 300, 1000, 3000, 10_000),
    "lambda": _FRACTIONS,
    "delta": _FRACTIONS,
}
"""The smoothing parameters, and the points of their curves."""
RECALLS = [step / 10 for step in range(11)]
FEWEST_TOPICS, MOST_TOPICS, MOST_TERMS = 50, 250, 4000
"""The breakdown of Lucene's departures takes a sample of many topics, and a smaller one of long queries."""
FEWEST_IF_LARGE, MOST_SCORES = 10, 4_000_000
"""Each step of that breakdown scores every document for every topic."""


def precision_recall(result: Result, measure: str) -> pd.DataFrame:
    """Interpolated precision by recall (row) and system (column), at the relevance level of `measure`."""
    level = relevance_level(measure)
    names = [f"IPrec(rel={level})@{recall}" for recall in RECALLS]
    evaluator = Evaluator(result.collection.qrels, names)
    return pd.DataFrame(
        {name: evaluator.of_judged(hits).mean().to_numpy() for name, hits in result.judged.items()}, RECALLS
    )


def sampled(collection: Collection, seed: int) -> Collection:
    """The collection with as many of its judged topics as a breakdown can afford, drawn at random."""
    request = collection.request
    topics = np.random.default_rng(seed).permutation(collection.qrels["qid"].unique())[:MOST_TOPICS]
    topics = topics[: max(FEWEST_IF_LARGE, MOST_SCORES // collection.audit.documents)]
    terms = np.cumsum([len(request.queries.get(qid, ())) for qid in topics])
    chosen = set(topics[: max(FEWEST_TOPICS, np.count_nonzero(terms <= MOST_TERMS))])
    qrels = collection.qrels[collection.qrels["qid"].isin(chosen)]
    queries = collection.index.prepare({qid: request.queries.get(qid, "") for qid in qrels["qid"].unique()})
    return replace(collection, request=replace(request, queries=queries, qrels=qrels))


def plain_models(pipelines: Iterable[Stage]) -> list[Model]:
    """Every model of the pipelines, without feedback, then their Lucene or exact counterparts."""
    plain = [retrieval.model for pipeline in pipelines for retrieval in pipeline.retrievals()]
    return list(dict.fromkeys([*plain, *filter(None, map(counterpart, plain))]))


def varying(models: Iterable[Model], key: str) -> list[Model]:
    """Those of the models that have `key`, once each when its value is set aside."""
    reset = (
        replace(model.with_values({key: type(model)().parameters()[key]}), given=())
        for model in models
        if key in model.parameters()
    )
    return list(dict.fromkeys(reset))


def _usual_values(pipeline: Stage, key: str) -> Sequence[float]:
    grids = {prefix + own: values for prefix, part in pipeline.parts() for own, values in part.grid().items()}
    if values := VALUES.get(key) or grids.get(named_addresses(pipeline, key)[0]):
        return values
    raise QluceneError(f"{key} has no usual values to try; give them as values=[...]")


def sensitivity(
    collection: Collection,
    models: str | Sequence[System] = (),
    key: str = "mu",
    measure: str = "AP",
    values: Sequence[float] = (),
) -> pd.DataFrame:
    """A measure for each value of a parameter (row) and each model (column), over all judged topics.

    The models are by default those of `compare` that have the key, and the values those of their grid.
    """
    chosen = list(map(parse_model, [models] if isinstance(models, str) else models))
    if not (
        chosen := chosen
        or list(map(parse_model, varying(plain_models(map(parse_model, DEFAULT_MODELS)), key)))
    ):
        raise QluceneError(f"none of the default models has the parameter {key!r}; name the models")
    values, (measure,) = list(values) or _usual_values(chosen[0], key), parse_measures(measure)
    points = [
        model.with_values(dict.fromkeys(named_addresses(model, key), value))
        for model in chosen
        for value in values
    ]
    scores = sweep(collection.index, collection.request, points, measure)
    means = [aggregate(scores[point].to_frame(measure))[measure] for point in scores]
    curves = dict(zip(map(str, chosen), np.reshape(means, (len(chosen), -1)), strict=True))
    return pd.DataFrame(curves, pd.Index(values, name=key)).rename_axis(columns=measure)


def peaks(curves: pd.DataFrame) -> pd.DataFrame:
    """For each `model` of `sensitivity`, its `best` value, the point it is `at`, and the `kind` of curve.

    That is "flat", "edge" if only the first or last point has the best value, and otherwise "peak".
    """
    rows = []
    for model, curve in curves.items():
        tied = curve.index[np.isclose(curve, curve.max(), rtol=0, atol=TIE)]
        inner = [point for point in tied if curve.index.min() < point < curve.index.max()]
        kind = "flat" if len(tied) == len(curve) else "peak" if inner else "edge"
        rows.append((model, curve.max(), (inner or tied)[0], kind))
    return pd.DataFrame(rows, columns=["model", "best", "at", "kind"])


def breakdowns(result: Result, collection: Collection, models: Iterable[Model]) -> Iterator[Departures | str]:
    """From the first of each of Lucene's likelihood models, or else from its BM25, down to the exact one.

    `collection` is the result's, `sampled`. Where there is no breakdown, the reason stands in its place.
    """
    request, firsts = collection.request, dict[str, Model]()
    # A search would give the table's run again, unless that was tuned or may have lost self-hits.
    losing = with_own_document(collection.index, request.excluded & set(request.queries))
    whole = [] if losing else result.models.keys() - result.tunings.keys()
    runs = {result.models[name]: result.runs[name] for name in whole}
    for model in models:
        if model.departures and counterpart(model):
            firsts.setdefault(model.name, model)
    for model in [each for each in firsts.values() if not isinstance(each, LuceneBM25)] or firsts.values():
        try:
            check = crosscheck(
                collection.index,
                request.queries,
                model,
                request.hits,
                qrels=collection.qrels,
                measures=result.scores.first_measure,
                testing=result.scores.testing,
                partial=True,
                remove_query=request.excluded,
                threads=request.threads,
                searched=runs.get(Retrieve(model)),
            )
        except QluceneError as error:  # a sample may have no hits, or nothing relevant
            yield f"No breakdown of {model}: {error}.".replace(str(collection.index), "the index")
        else:
            yield (
                check.departures
                or f"{model} does not agree with the reference scorer; see qlucene crosscheck."
            )
