"""A dataset's description: the keys of its TOML file, which are also what a manifest records."""

import os
import tomllib
from collections.abc import Mapping, Set
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from qlucene.errors import QluceneError, require_choice
from qlucene.formats.datasets import catalog, prebuilt
from qlucene.formats.files import on_disk, one_file
from qlucene.formats.lists import read_words
from qlucene.settings import Analysis, IndexOptions, Reading
from qlucene.storage import StrPath

Description = dict[str, Any]
"""Flat and ready for JSON: strings, lists of strings, booleans and whole numbers."""


def flat_options(options: IndexOptions) -> Description:
    """Index options as the keys of a description."""
    flat = asdict(options)
    flat |= flat.pop("analysis") | flat.pop("reading")
    return {key: list(value) if isinstance(value, tuple) else value for key, value in flat.items()}


DEFAULT_OPTIONS = flat_options(IndexOptions())
BUILDING_KEYS = (
    *("format", "id_field", "text_fields"),
    *(field.name for field in fields(IndexOptions) if field.name not in ("analysis", "reading")),
)
"""They matter only while an index is built."""
_SOURCES = ("documents", "index", "topics", "qrels")
_WORD_LISTS = ("stopwords", "user_words")
_LIST_ENCODINGS = ("encoding", "list_encoding")
_KINDS: dict[str, type] = {
    **dict.fromkeys(("name", "dataset", "split", "topics", "qrels", "qrels_format"), str),
    **dict.fromkeys(("documents", "index", "topic_fields", "measures"), list),
    **dict.fromkeys(("remove_query", "remove_query_copies"), bool),
    "pad_docnos": int,
    **{key: str if value is None else type(value) for key, value in DEFAULT_OPTIONS.items()},
    "stopwords": list,
}
_KIND_NAMES = {
    str: "a string",
    list: "a string or a list of strings",
    bool: "true or false",
    int: "a whole number",
}
_FLAG_NAMES = {"input": "documents", "input_format": "format", "user_dictionary": "user_words"}


def index_options(description: Mapping[str, Any]) -> IndexOptions:
    """The index options among the keys of a description."""

    def among(group: type) -> dict[str, Any]:
        given = {field.name: description[field.name] for field in fields(group) if field.name in description}
        return {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}

    return IndexOptions(Analysis(**among(Analysis)), Reading(**among(Reading)), **among(IndexOptions))


def checked(description: Mapping[str, Any]) -> Description:
    """The description without its nulls, refusing unknown keys and values of the wrong kind."""
    result = {}
    for key, value in description.items():
        require_choice("key", key, _KINDS)
        if value is None:
            continue
        kind = _KINDS[key]
        value = [value] if kind is list and isinstance(value, str) else value
        if type(value) is not kind or (isinstance(value, list) and {*map(type, value)} - {str}):
            raise QluceneError(f"{key} must be {_KIND_NAMES[kind]}, but it is {value!r:.60}")
        result[key] = value
    return result


def from_keywords(keys: Mapping[str, Any]) -> Description:
    """Keys as Python gives them. As in a TOML file, a string for a list of words names their file."""
    given = {key: value for key, value in keys.items() if value is not None}
    for key, value in given.items():
        if key in _WORD_LISTS and isinstance(value, str | os.PathLike):
            given[key] = list(read_words(value, _list_reading(given)))
        elif isinstance(value, tuple | Set):
            given[key] = list(value) if isinstance(value, tuple) else sorted(value)
    return checked(given)


def keyword_options(keys: Mapping[str, Any]) -> IndexOptions:
    for key in keys:
        require_choice("index option", key, DEFAULT_OPTIONS)
    options = index_options(from_keywords(keys))
    options.analysis.refuse_unused_stemmer()
    return options


def _list_reading(description: Description) -> Reading:
    return Reading(**{key: description[key] for key in description.keys() & _LIST_ENCODINGS})


def located(source: StrPath, folder: Path, key: str) -> str:
    """A source in a form that means the same from any working directory."""
    name = os.fspath(source)
    path = folder / os.path.expanduser(name)
    if on_disk(path) and name:
        return os.path.abspath(path)
    if key == "index":  # perhaps a prebuilt one
        return os.path.abspath(path) if "/" in name else name
    if catalog.is_known(name := name.removeprefix(catalog.PREFIX)):
        return catalog.PREFIX + name
    if key in ("topics", "qrels") and (known := prebuilt.topics_name(name)):
        return prebuilt.PREFIX + known
    raise QluceneError(f"{key}: no such file, folder or ir_datasets id: {path}")


def read_toml(path: Path) -> tuple[Description, list[Path]]:
    """The description in a TOML file, with paths taken from its folder, and the word lists that it names."""
    with one_file(path, "utf-8") as file:
        text = file.text()
    try:
        table = tomllib.loads(text)
        options = table.pop("options") if isinstance(table.get("options"), dict) else {}
        given: Description = {}
        for key, value in [*table.items(), *options.items()]:
            key = key.lower().replace("-", "_")
            key = _FLAG_NAMES.get(key, f"{key}s" if f"{key}s" in _KINDS else key)
            if key in given:
                raise QluceneError(f"{key} is given twice")
            given[key] = value
        description = {"name": path.stem, **checked(given)}
        for key in description.keys() & _SOURCES:
            many = isinstance(description[key], list)
            found = [
                located(each, path.parent, key) for each in (description[key] if many else [description[key]])
            ]
            description[key] = found if many else found[0]
        for key in description.keys() & {"dataset", "tokenizer"}:
            if on_disk(path.parent / description[key]) and description[key] != "sample":
                description[key] = os.path.abspath(path.parent / description[key])
        lists = {key: path.parent / given[key] for key in _WORD_LISTS if isinstance(given.get(key), str)}
        for key, words in lists.items():
            description[key] = list(read_words(words, _list_reading(description)))
    except (QluceneError, ValueError, RecursionError) as error:
        raise QluceneError(f"{path}: {error}") from error
    return description, list(lists.values())
