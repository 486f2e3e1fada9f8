"""An exact model as the tables that the kernel reads."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qlucene.engine.compiled import Formula
from qlucene.engine.impacts import Levels, model_levels
from qlucene.engine.size_classes import SizeClasses
from qlucene.engine.snapshot import Snapshot
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array

_CELLS = 1 << 15  # models times size classes at once: their tables stay in the processor's cache


def _finite_ranges(rows: Array) -> list[tuple[float, float]]:
    """The least and the greatest finite value of each row, or zeros if it has none."""
    finite = np.isfinite(rows)
    ends = rows.min(1, where=finite, initial=np.inf), rows.max(1, where=finite, initial=-np.inf)
    return list(zip(*np.where(finite.any(axis=1), ends, 0.0).tolist(), strict=True))


def tables_of(
    snapshot: Snapshot,
    classes: SizeClasses,
    statistics: Statistics,
    prior: Array,
    models: Sequence[ExactModel],
) -> Iterator[tuple[Formula, Levels]]:
    """Of each of some models that differ only in their `document_factors`."""
    model, mean_length = models[0], statistics.tokens / statistics.documents
    if (by_length := model.log_prior(classes.length, statistics)).any():
        prior = by_length[classes.of]
    if model.ranks_all and snapshot.empty > snapshot.leading_empty:
        prior = np.where(classes.length[classes.of] > 0, prior if len(prior) else 0, -np.inf)
    counted, step = model.counted(snapshot.tf_values), _CELLS // len(classes.length) + 1
    max_prior = np.maximum.reduceat(prior, classes.tiles) if len(prior) else np.zeros(len(classes.tiles))
    formula = partial(
        Formula,
        curve=model.curve.value,
        counted=counted,
        size_class=classes.of,
        prior=prior,
        tile_max_prior=max_prior,
        prior_range=_finite_ranges(prior[None])[0],
        first_document=snapshot.leading_empty,
        needs_every_term=model.needs_every_term,
        ranks_all=model.ranks_all,
    )
    for first in range(0, len(models), step):
        pairs = [
            each.document_factors(*classes.positive, mean_length) for each in models[first : first + step]
        ]
        factor, bias = np.array(pairs, float).swapaxes(0, 1)  # a row for each model
        max_bias, ranges = classes.by_tile(np.maximum, bias), _finite_ranges(bias)
        uniform = (max_bias == classes.by_tile(np.minimum, bias)) & (not len(prior))
        for row, levels in enumerate(model_levels(model.curve, counted, factor, classes)):
            own = formula(
                factor=factor[row],
                bias=bias[row],
                tile_max_bias=max_bias[row],
                tile_is_uniform=uniform[row],
                bias_range=ranges[row],
            )
            yield own, levels
