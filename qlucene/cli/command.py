"""In every command, a flag that is given is obeyed or refused, and no output replaces an input."""

from collections import Counter
from contextvars import ContextVar
from typing import Any

from typer.core import TyperCommand, TyperOption

from qlucene.errors import QluceneError
from qlucene.storage import note_output, sparing_inputs

_OUTPUTS = ("output", "html")
_given: ContextVar[frozenset[str]] = ContextVar("given", default=frozenset())


def given_flags() -> frozenset[str]:
    """The flags on the command line, whatever their values, each by its first name."""
    return _given.get()


def refuse_flags(reason: str, *flags: str) -> None:
    """Refuse the first of these flags that was given. `reason` continues the sentence."""
    for flag in flags:
        if flag in given_flags():
            raise QluceneError(f"{flag} {reason}")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, order = self.make_parser(ctx).parse_args(args=list(args))
        counts = Counter(each for each in order if isinstance(each, TyperOption))
        for option, count in counts.items():
            value = values[option.name]
            if "" in (value if isinstance(value, list) else [value]) and option.name != "query":
                raise QluceneError(f"{option.opts[0]} is given an empty value")
            if count > 1 and not (option.multiple or option.is_flag):
                raise QluceneError(f"{option.opts[0]} is given {count} times, but takes one value")
            if count > 1 and {*option.opts} & {*args} and {*option.secondary_opts} & {*args}:
                raise QluceneError(f"{option.opts[0]} and {option.secondary_opts[0]} exclude each other")
        _given.set(frozenset(option.opts[0] for option in counts))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with sparing_inputs():
            for output in filter(None, map(ctx.params.get, _OUTPUTS)):
                note_output(output)
            return super().invoke(ctx)
