"""What qlucene writes into the indexes that it builds, and how an index folder is recognised."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qlucene.errors import QluceneError
from qlucene.jvm.reader import Shard, commit_files
from qlucene.settings import Analysis
from qlucene.storage import DERIVED

FORMAT = 1
RECORD = "qlucene.json"
SHARD_LIST = "qlucene-shards.json"
TOKENIZER = "qlucene-tokenizer.json"
NO_TOKENS = "\u2003"
"""The text of an empty document. Anserini drops blank ones, but does not take this space for blank."""
_INDEX_ENTRY = re.compile(
    r"_[0-9a-z]+(_\w+)?\.(si|liv|tmp|cf[se]|fnm|fd[txm]|ti[mp]|tmd|doc|pos|pay|psm|[nd]v[dms]|tv[dxm]|kd[dim]"
    r"|ve[cmqx][fq]?)|(pending_)?segments_[0-9a-z]+|write\.lock|\.DS_Store"
    rf"|qlucene(\.json|-tokenizer\.json|-stopwords\.txt)|{DERIVED.pattern}"
)


@dataclass(frozen=True)
class Record:
    build: str
    """Also in Lucene's commit, where it survives additions and deletions but not a new index."""
    analysis: Analysis
    analyzer_class: str
    tokenizer_checksum: str | None
    text_is_json: bool
    """qlucene wrote the raw documents, so their `contents` is exactly what was indexed."""
    left_out: int
    """Empty documents that an Anserini collection class did not add."""


def _write(file: Path, content: dict[str, Any]) -> None:
    file.write_text(
        json.dumps({"format": FORMAT} | content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )


@contextmanager
def _reading(file: Path) -> Iterator[dict[str, Any]]:
    try:
        content = json.loads(file.read_bytes())
        if (found := content.pop("format")) != FORMAT:
            raise QluceneError(
                f"{file} has format {found}, and this qlucene reads format {FORMAT}; upgrade qlucene"
            )
        yield content
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise QluceneError(f"{file} is damaged ({error}); build the index again with --overwrite") from error


def write_record(folder: Path, record: Record) -> None:
    _write(folder / RECORD, asdict(record))


def read_record(shard: Shard) -> Record | None:
    """None for an index that qlucene did not build, or that another tool has since built anew."""
    if shard.build is None or not (shard.path / RECORD).exists():
        return None
    with _reading(shard.path / RECORD) as content:
        settings: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in content.pop("analysis").items()
        }
        record = Record(analysis=Analysis(**settings), **content)
    return record if record.build == shard.build else None


def write_shard_list(folder: Path, fingerprints: dict[str, str]) -> None:
    _write(folder / SHARD_LIST, {"shards": fingerprints})


def listed_shards(folder: Path) -> dict[Path, str]:
    """The shards of a sharded index, each with its fingerprint when built; none for any other folder."""
    if not (folder / SHARD_LIST).exists():
        return {}
    with _reading(folder / SHARD_LIST) as content:
        return {folder / name: fingerprint for name, fingerprint in content["shards"].items()}


def shard_paths(paths: Sequence[Path]) -> list[Path]:
    """The Lucene indexes that these index folders stand for."""
    found = []
    for path in paths:
        for shard in listed_shards(path) or [path]:
            if not commit_files(shard):
                problem = "is not a Lucene index" if shard.exists() else "does not exist"
                advice = "build one with `qlucene index`" if shard == path else f"it is a shard of {path}"
                raise QluceneError(f"{shard} {problem}; {advice}")
            found.append(shard.resolve())
    return found


def foreign_entries(folder: Path) -> list[Path]:
    """What a folder holds that is no part of an index."""
    if (folder / SHARD_LIST).exists():
        shards = [entry for entry in folder.glob("*/") if re.fullmatch(r"shard-\d+", entry.name)]
        rest = sorted(set(folder.iterdir()) - {*shards, folder / SHARD_LIST, folder / ".DS_Store"})
        return rest + [entry for shard in shards for entry in foreign_entries(shard)]
    is_index = commit_files(folder) or ((folder / RECORD).exists() and any(folder.glob("_*.si")))
    return [
        entry for entry in sorted(folder.iterdir()) if not (is_index and _INDEX_ENTRY.fullmatch(entry.name))
    ]
