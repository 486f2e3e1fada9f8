"""Frozen sets of named parameters that check themselves and print as they are typed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from qlucene.errors import QluceneError, require_choice

AUTO = "auto"

NEXT_PART = r"\+(?=\s*[A-Za-z]\w*\s*(?:[:+;)]|$))"
"""A plus sign starts a part of a model string, unless it is in a number (1e+3) or a file's name (a+b.tsv)."""
BARE_VALUE = rf'(?!")(?:(?!{NEXT_PART})[^,;()]|\([^,;()+]*\))*'
"""A value that needs no quotation marks, wherever it stands."""


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take."""

    span: tuple[float, float] | None = None
    words: tuple[str, ...] = ()
    whole: bool = False
    path: bool = False
    text: str = ""
    """What it is, for a parameter that takes any text."""

    def read(self, value: object) -> object:
        """The value in its normal form; ValueError, naming what is allowed, if it is not."""
        word = _text(value).strip().lower()
        if word in self.words:
            return {"true": True, "false": False}.get(word, word)
        if (self.path or self.text) and word:
            return str(value)
        allowed = [*self.words, "a file"] if self.path else [*self.words]
        if self.span:
            low, high = self.span
            allowed.insert(0, f"a {'whole number' if self.whole else 'number'} from {low:g} to {high:g}")
            try:
                number = float(word)
            except ValueError:
                pass
            else:
                if low <= number <= high and (number.is_integer() or not self.whole):
                    return int(number) if self.whole else number
        raise ValueError(self.text or " or ".join(allowed))


SWITCH = Rule(words=("true", "false"))
FRACTION = Rule((0, 1))


def parameter(default: object, rule: Rule, grid: Sequence[float] = ()) -> Any:
    """Declare a parameter; `grid` holds the values that `tune` tries unless told otherwise."""
    return field(default=default, metadata={"rule": rule, "grid": tuple(grid)})


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def written(value: object) -> str:
    """A value as a model string holds it."""
    text = _text(value)
    return text if re.fullmatch(BARE_VALUE, text) else '"{}"'.format(text.replace('"', '""'))


@dataclass(frozen=True, kw_only=True, repr=False)
class Parameters:
    """One part of a model string, `name:key=value,...`. The key `lambda` is the attribute `lambda_`."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    given: tuple[str, ...] = field(default=(), compare=False)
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
                raise QluceneError(f"{self.name}: {key} must be {allowed}, not {_text(value)!r}") from None

    def parameters(self) -> dict[str, Any]:
        """Every key with its value, defaults included."""
        return {key: getattr(self, declared.name) for key, declared in self._declared().items()}

    def rules(self) -> dict[str, Rule]:
        return {key: declared.metadata["rule"] for key, declared in self._declared().items()}

    def grid(self) -> dict[str, tuple[float, ...]]:
        """The values that `tune` tries by default."""
        return {key: f.metadata["grid"] for key, f in self._declared().items() if f.metadata["grid"]}

    def fixed(self) -> dict[str, Any]:
        """The keys that the string shows, which tuning leaves alone: those given, or not at the default."""
        now = self.parameters()
        changed = [key for key, declared in self._declared().items() if now[key] != declared.default]
        return {key: now[key] for key in (*self.given, *changed)}

    def files(self) -> list[Path]:
        """The files that its keys name."""
        now = self.parameters()
        named = (
            key for key, rule in self.rules().items() if rule.path and now[key] not in (None, *rule.words)
        )
        return [Path(now[key]) for key in named]

    def with_values(self, values: Mapping[str, object]) -> Self:
        """A copy with these keys set."""
        declared = self._declared()
        for key in values:
            require_choice(f"{self.name} parameter", key, declared)
        changes: dict[str, Any] = {declared[key].name: value for key, value in values.items()}
        return replace(self, given=tuple(dict.fromkeys([*self.given, *values])), **changes)

    def written(self, **more: object) -> str:
        """As it is typed, with `more` keys after its own."""
        settings = ",".join(f"{key}={written(value)}" for key, value in (self.fixed() | more).items())
        return f"{self.name}:{settings}" if settings else self.name

    def __str__(self) -> str:
        return self.written()

    def __repr__(self) -> str:
        return f"<{self}>"
