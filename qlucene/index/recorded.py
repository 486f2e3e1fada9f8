"""How an index was analysed, and whether the analysis that a user names is that one."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from qlucene.errors import QluceneError
from qlucene.index.record import Record
from qlucene.index.unrecorded import unrecorded_analysis
from qlucene.jvm.reader import Reader
from qlucene.settings import Analysis


def analysis_of(reader: Reader, records: Sequence[Record | None], given: Analysis | None) -> Analysis:
    """The analysis of an index's queries: that of all its shards. A `given` one that differs is refused."""
    found = {}
    for shard, made in zip(reader.shards, records, strict=True):
        own = made.analysis if made else unrecorded_analysis(Reader([shard.path]), given)
        found[replace(own, tokenizer=made.tokenizer_checksum) if made else own] = (shard.path, own)
    (path, analysis), *others = found.values()
    if others:
        raise QluceneError(
            f"{path} and {others[0][0]} have different analyzers, so they cannot be searched as one"
        )
    if given and given.pretokenized:  # the queries are index terms already
        return given
    recorded = asdict(analysis)
    for key, value in asdict(given).items() if given else ():
        if given and (key == "language" or given.is_named(key)) and value != recorded[key]:
            raise QluceneError(
                f"{path} was indexed with {key}={recorded[key]!r}, not {value!r}; "
                "its queries follow the index"
            )
    return analysis
