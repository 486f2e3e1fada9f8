"""Which parameter values tuning tries, and in what order."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.pipeline.stage import Stage, prefixed

Grid = Mapping[str, Sequence[Any]]
"""The values to try for each key."""
Point = dict[str, Any]
"""A value for each of some addresses (see `pipeline.stage`)."""
_Axes = dict[tuple[str, ...], Sequence[Any]]
"""The values to try for each group of addresses. The addresses of a group all get the same value."""


class Step(NamedTuple):
    """Points that are tried together, with the other keys at the best values found so far."""

    points: list[Point]
    optional: bool
    """Whether the values so far stay if they beat every point. They do not where the user gave the values."""


def parse_grid(
    texts: Iterable[str], flag: str = "--grid", example: str = "mu=100,500,1000"
) -> dict[str, list[str]]:
    """The grid that strings such as `mu=100,500,1000` or `k1=0.9,1.2 b=0.4,0.75` spell."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        values = None
        for item in re.findall(r"[^\s,;]+", re.sub(r"\s*=\s*", "=", text)):
            key, equals, value = item.rpartition("=")
            if equals:
                values = grid.setdefault(key.lower(), [])
            if values is None or not value:
                raise QluceneError(f"write {flag} as key=value,value, as in {example}, not {text!r:.60}")
            values.append(value)
    return grid


def free_addresses(pipeline: Stage, key: str) -> list[str]:
    """What a key of a grid names, less what the pipeline's string fixes."""
    return [address for address in pipeline.addresses(key) if address not in pipeline.fixed()]


def named_addresses(pipeline: Stage, key: str) -> list[str]:
    """The same for a key that must be varied: one that the string fixes everywhere is varied all the same."""
    if addresses := free_addresses(pipeline, key) or pipeline.addresses(key):
        return addresses
    raise QluceneError(f"unknown key {key!r} for {pipeline}; choose from: {', '.join(pipeline.parameters())}")


def _axes(named: Mapping[str, list[str]], grid: Grid) -> _Axes:
    """`named` has each key's addresses. Where two keys name one address, the longer key has it."""
    owner = {address: key for key in sorted(named, key=len) for address in named[key]}
    groups = {key: tuple(address for address in named[key] if owner[address] == key) for key in grid}
    return {group: grid[key] for key, group in groups.items() if group}


def _points(pipeline: Stage, axes: _Axes) -> list[Point]:
    """Every combination of the values, checked and in normal form."""
    if (size := math.prod(map(len, axes.values()))) > limits.GRID_POINTS:
        raise QluceneError(f"the grid has {size:,} points, over the limit of {limits.GRID_POINTS:,}; thin it")
    if not size:
        raise QluceneError("a key of the grid has no values")
    normal = [
        dict.fromkeys(
            pipeline.with_values(dict.fromkeys(group, value)).parameters()[group[0]] for value in values
        )
        for group, values in axes.items()
    ]
    return [
        {address: value for group, value in zip(axes, values, strict=True) for address in group}
        for values in product(*normal)
    ]


def exactly(pipeline: Stage, grid: Grid) -> list[Step]:
    """One step that varies just these keys."""
    axes = _axes({key: named_addresses(pipeline, key) for key in grid}, grid)
    return [Step(_points(pipeline, axes), optional=False)]


def part_by_part(pipeline: Stage, grid: Grid) -> list[Step]:
    """A step for each part with a free key, from first to last. `grid` replaces the values of its keys."""
    given = _axes({key: free_addresses(pipeline, key) for key in grid}, grid)
    taken, steps = {*pipeline.fixed(), *(address for group in given for address in group)}, []
    for prefix, part in pipeline.parts():
        own, axes = prefixed(prefix, part.grid()), _Axes()
        for address in prefixed(prefix, part.parameters()):
            axes |= {group: values for group, values in given.items() if group[0] == address}
            axes |= {(address,): own[address]} if address in own and address not in taken else {}
        if axes:
            steps.append(Step(_points(pipeline, axes), optional=given.keys().isdisjoint(axes)))
    return steps
