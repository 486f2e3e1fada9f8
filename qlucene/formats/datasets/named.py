"""What the readers get for a source that names a collection: its records, or the file that holds them."""

from collections.abc import Sequence

from qlucene.formats.datasets import catalog, prebuilt
from qlucene.formats.fields import Records
from qlucene.formats.files import Place
from qlucene.storage import StrPath


def documents(source: StrPath, all_fields: bool, apart: Sequence[str]) -> tuple[Place, Records] | StrPath:
    if not (name := catalog.dataset_id(source)):
        return source
    return catalog.native_documents(name) or (
        Place(name, "document"),
        catalog.records(name, "docs", all_fields, apart),
    )


def topics(source: StrPath, all_fields: bool) -> tuple[Place, Records] | None:
    """Without `all_fields`, a topic has only the text that its collection searches by default."""
    if name := catalog.dataset_id(source):
        return Place(name, "topic"), catalog.records(name, "queries", all_fields)
    if not (name := prebuilt.topics_name(source)):
        return None
    records = prebuilt.topics(name)
    if not all_fields:
        records = [
            {"qid": each["qid"], "title": each["title"]} if each.get("title") else each for each in records
        ]
    return Place(name, "topic"), enumerate(records, 1)


def qrels(source: StrPath) -> tuple[Place, Records] | StrPath:
    if name := catalog.dataset_id(source):
        return Place(name, "judgment"), catalog.records(name, "qrels")
    return prebuilt.qrels_file(name) if (name := prebuilt.topics_name(source)) else source
