"""Collections named by their ir_datasets id."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qlucene.console import examples
from qlucene.errors import QluceneError
from qlucene.formats.fields import Record, find_keys
from qlucene.formats.files import on_disk
from qlucene.storage import StrPath

PREFIX = "irds:"
"""Marks an id as one, even where a file has the same name."""


def is_known(name: str) -> bool:
    import ir_datasets

    try:
        ir_datasets.load(name)
    except KeyError:
        return False
    return True


def dataset_id(source: StrPath) -> str | None:
    """The ir_datasets id that `source` is, or None for a path."""
    name = os.fspath(source)
    if name.startswith(PREFIX):
        return name.removeprefix(PREFIX)
    return name if not on_disk(name) and is_known(name) else None


def similar(name: str) -> list[str]:
    """Ids that the user may have meant."""
    from difflib import get_close_matches

    import ir_datasets

    below = [known for known in ir_datasets.registry if known.startswith(f"{name}/")]
    return below or get_close_matches(name, list(ir_datasets.registry), cutoff=0.8)


@contextmanager
def _loading(name: str, part: str) -> Iterator[Any]:
    import ir_datasets

    if not is_known(name) or not getattr(ir_datasets.load(name), f"has_{part}")():
        others = examples(similar(name), 6)
        raise QluceneError(f"ir_datasets has no {part} under {name!r}" + (others and f"; try {others}"))
    try:
        yield ir_datasets.load(name)
    except Exception as error:  # its loaders raise whatever their downloads and parsers raise
        raise QluceneError(
            f"ir_datasets could not load the {part} of {name}: {error}; check the network, or put the "
            f"collection's files under {ir_datasets.util.home_path()}"
        ) from error


def language(name: str) -> str | None:
    with _loading(name, "docs") as dataset:
        return dataset.docs_lang()


def native_documents(name: str) -> Path | None:
    """The file to read directly, where ir_datasets' parser would file part of an abstract as authors."""
    if name != "cranfield":
        return None
    with _loading(name, "docs") as dataset:
        return Path(dataset.docs_path())


def records(
    name: str, part: str, all_fields: bool = False, apart: Sequence[str] = ()
) -> Iterator[tuple[int, Record]]:
    """The `docs`, `queries` or `qrels` of a dataset: with `all_fields` as they are, else their usual text.

    The fields named in `apart` come beside that text.
    """
    with _loading(name, part) as dataset:
        for number, item in enumerate(getattr(dataset, f"{part}_iter")(), 1):
            own = {key: getattr(item, key) for key in find_keys(item._fields, apart)} if apart else {}
            if all_fields or not hasattr(item, "default_text"):
                yield number, item._asdict()
            elif name.startswith("beir/") and hasattr(item, "title"):
                yield number, {**own, "id": item[0], "title": item.title, "text": item.text}
            else:
                yield (
                    number,
                    {**own, "id": item[0], "contents" if apart else "text": item.default_text().strip()},
                )
