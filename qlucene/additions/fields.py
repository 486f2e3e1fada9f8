"""`+fields`: counts and lengths as weighted sums over fields (Robertson, Zaragoza and Taylor, 2004)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from qlucene.errors import QluceneError
from qlucene.models import Addition, Model
from qlucene.models.parameters import Rule
from qlucene.settings import FIELD_NAME, IndexOptions

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.index.index import Index

_WEIGHT = Rule((0, 1e6))
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True, kw_only=True, repr=False)
class Fields(Addition):
    """Its keys are the names of the index's fields, in lower case. One that is not named has weight 0."""

    name: ClassVar[str] = "fields"
    position: ClassVar[int] = 10
    weights: tuple[tuple[str, Any], ...] = ()

    def __post_init__(self) -> None:
        checked = {}
        for field, value in self.weights:
            if not re.fullmatch(FIELD_NAME, field):
                raise QluceneError(f"fields: {field!r} is no field's name; write +fields:title=3,text=1")
            try:
                weight: Any = _WEIGHT.read(value)
            except ValueError as allowed:
                raise QluceneError(f"fields: {field} must be {allowed}, not {value!r}") from None
            if 0 < weight < _LEAST_WEIGHT:
                raise QluceneError(f"fields: {field} must be 0 or at least {_LEAST_WEIGHT:g}, not {value!r}")
            checked[field.lower()] = weight
        object.__setattr__(self, "weights", tuple(checked.items()))

    def parameters(self) -> dict[str, Any]:
        return dict(self.weights)

    def rules(self) -> dict[str, Rule]:
        return dict.fromkeys(self.parameters(), _WEIGHT)

    def fixed(self) -> dict[str, Any]:
        return self.parameters()

    def with_values(self, values: Mapping[str, object]) -> Self:
        return replace(self, weights=(*self.weights, *values.items()))

    def check(self, model: Model) -> None:
        if not any(self.parameters().values()):
            raise QluceneError("+fields needs a field with a weight above 0, as in +fields:title=3,text=1")

    def index_options(self, options: IndexOptions, model: Model) -> IndexOptions:
        return replace(options, fields=(*options.fields, *self.parameters()))

    def counts(self, inner: "Counts", index: "Index") -> "Counts":
        return index.fields.counts(self.parameters())
