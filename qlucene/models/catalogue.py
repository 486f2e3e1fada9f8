"""The parts of a model string that a package defines, so that a new one needs only its own file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from qlucene.models.parameters import Parameters

_Part = TypeVar("_Part", bound=Parameters)


def named_classes(package: str, base: type[_Part]) -> dict[str, type[_Part]]:
    """The subclasses of `base` in the package's files that have a `name` of their own, by that name."""
    files = (
        import_module(f"{package}.{file.name}") for file in iter_modules(import_module(package).__path__)
    )
    classes = (each for file in files for each in vars(file).values() if isinstance(each, type))
    return dict(
        sorted(
            {each.name: each for each in classes if issubclass(each, base) and "name" in vars(each)}.items()
        )
    )
