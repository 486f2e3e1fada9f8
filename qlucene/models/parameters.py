"""Frozen sets of named parameters that check themselves and print as they are typed."""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from typing import Any, ClassVar, Self

from qlucene.errors import QluceneError, require_choice

AUTO = "auto"


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take."""

    span: tuple[float, float] | None = None
    words: tuple[str, ...] = ()
    whole: bool = False
    path: bool = False

    def read(self, value: object) -> object:
        """The value in its normal form; ValueError, naming what is allowed, if it is not."""
        word = _written(value).strip().lower()
        if word in self.words:
            return {"true": True, "false": False}.get(word, word)
        if self.path and word:
            return str(value)
        allowed = [*self.words, *["a file"] * self.path]
        if self.span:
            low, high = self.span
            allowed.insert(0, f"a {'whole ' * self.whole}number from {low:g} to {high:g}")
            try:
                number = float(word)
            except ValueError:
                pass
            else:
                if low <= number <= high and (number.is_integer() or not self.whole):
                    return int(number) if self.whole else number
        raise ValueError(" or ".join(allowed))


SWITCH = Rule(words=("true", "false"))


def parameter(default: object, rule: Rule, grid: Sequence[float] = ()) -> Any:
    """Declare a parameter; `grid` holds the values that `tune` tries unless told otherwise."""
    return field(default=default, metadata={"rule": rule, "grid": tuple(grid)})


def _written(value: object) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True, kw_only=True, repr=False)
class Parameters:
    """Base of the models and of RM3. The key `lambda` is the attribute `lambda_`."""

    name: ClassVar[str]
    spelt: tuple[str, ...] = field(default=(), compare=False)
    """The keys that the user gave, which are printed even at their defaults."""

    @classmethod
    @cache
    def _declared(cls) -> dict[str, Field[Any]]:
        """The parameters by key, the ones that can be tuned first."""
        declared = {f.name.rstrip("_"): f for f in fields(cls) if "rule" in f.metadata}
        return dict(sorted(declared.items(), key=lambda item: not item[1].metadata["grid"]))

    def __post_init__(self) -> None:
        for key, declared in self._declared().items():
            value = getattr(self, declared.name)
            if value is declared.default:
                continue
            try:
                object.__setattr__(self, declared.name, declared.metadata["rule"].read(value))
            except ValueError as allowed:
                raise QluceneError(f"{self.name}: {key} must be {allowed}, not {_written(value)!r}") from None

    def parameters(self) -> dict[str, Any]:
        """Every key with its value, defaults included."""
        return {key: getattr(self, declared.name) for key, declared in self._declared().items()}

    def grid(self) -> dict[str, tuple[float, ...]]:
        """The values that `tune` tries by default."""
        return {key: f.metadata["grid"] for key, f in self._declared().items() if f.metadata["grid"]}

    def with_values(self, values: Mapping[str, object]) -> Self:
        """A copy with these keys set."""
        declared = self._declared()
        for key in values:
            require_choice(f"{self.name} parameter", key, declared)
        changes: dict[str, Any] = {declared[key].name: value for key, value in values.items()}
        return replace(self, spelt=tuple(dict.fromkeys([*self.spelt, *values])), **changes)

    def __str__(self) -> str:
        declared = self._declared()
        changed = [key for key, f in declared.items() if getattr(self, f.name) != f.default]
        keys = dict.fromkeys([*self.spelt, *changed])
        written = ",".join(f"{key}={_written(getattr(self, declared[key].name))}" for key in keys)
        return f"{self.name}:{written}" if written else self.name

    def __repr__(self) -> str:
        return f"<{self}>"
