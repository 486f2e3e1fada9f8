"""Recognising the layout of a file, and reading its records by that layout."""

import re
from collections.abc import Sequence

from qlucene.formats import classic, delimited, jsons, markup, parquet
from qlucene.formats.fields import Records
from qlucene.formats.files import File

FORMATS = ("jsonl", "json", "tsv", "csv", "parquet", "trec", "smart", "npl", "html", "text")

_JSON = re.compile(r'\s*((\[\s*)?\{\s*"|\[\s*\[\s*["\d])')
_BY_CONTENT = {
    "trec": r"\s*(<[^<>]*>\s*){0,20}?<doc(\s[^<>]*\b(id|docno)\s*=|(\s[^<>]*)?>[\s\S]{0,2000}?<docno)",
    "smart": r"\s*\.I[ \t]+\S+\s*\n\.[A-Z]\s",
    "npl": r"\s*\d+[ \t]*\n(.*\n){0,200}?[ \t]*/[ \t]*(\n\s*\d+[ \t]*\n|\s*$)",
    "html": r"\s*(<[?!][^<>]*>\s*){0,20}<(!doctype html|html)\b",
}
_BY_SUFFIX = {
    **{".jsonl": "json", ".ndjson": "json", ".json": "json", ".tsv": "tsv", ".csv": "csv"},
    **{".trec": "trec", ".sgml": "trec", ".html": "html", ".htm": "html", ".xhtml": "html"},
}


def recognise(file: File) -> str:
    """The layout that the start of a file shows, or else its name. `text` is anything else."""
    suffix = _BY_SUFFIX.get(file.path.suffix.lower())
    if file.is_parquet or file.path.suffix.lower() == ".parquet":
        return "parquet"
    if suffix == "html":
        return suffix
    if _JSON.match(file.head):
        return "json"
    for layout, pattern in _BY_CONTENT.items():
        if re.match(pattern, file.head[:20_000].lstrip(), re.IGNORECASE):
            return layout
    if suffix in ("csv", "tsv"):
        return "tsv" if delimited.separator(file).isspace() else "csv"
    if suffix:
        return suffix
    tabbed = [bool(re.match(r" *[^\t ][^\t]{0,200}\t", line)) for line in delimited.first_lines(file.head)]
    if file.inner:  # among texts, one may well hold a few tabs
        return "tsv" if len(tabbed) > 1 and all(tabbed) else "text"
    return "tsv" if tabbed and (tabbed[0] or sum(tabbed) * 2 > len(tabbed)) else "text"


def read_records(
    file: File, layout: str, kind: str, names: Sequence[str] = (), apart: Sequence[str] = ()
) -> Records:
    """The records of a file of documents, topics, qrels or a run (`kind`), given the fields asked for.

    `apart` are tags that a TREC document also has as keys of their own.
    """
    match layout:
        case "json" | "jsonl":
            return jsons.json_records(file, kind, names)
        case "tsv":
            return delimited.named_rows(file, delimited.tab_rows(file), names, wide=kind == "documents")
        case "csv":
            return delimited.named_rows(file, delimited.csv_rows(file), names)
        case "parquet":
            return parquet.parquet_records(file)
        case "trec":
            return markup.trec_documents(file, names if kind == "documents" else (), apart)
        case "smart":
            return classic.smart_records(file)
        case "npl":
            return classic.npl_records(file)
    text = markup.html_text(file.text()) if layout == "html" else file.text()
    name = re.sub(r"(?i)\.(txt|text|md|rst|x?html?)$", "", file.path.name)
    return [(1, {"id": name, "path": str(file.path.with_name(name)), "text": text})]
