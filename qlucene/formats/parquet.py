"""Parquet files. The library aborts its process on some kinds of damage, so it runs in one of its own."""

import io
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryFile

from qlucene.errors import QluceneError
from qlucene.formats.fields import Record
from qlucene.formats.files import File, reading_errors

_READER = """
import pickle, sys
from arro3.io import read_parquet
for batch in read_parquet(sys.stdin.buffer):
    pickle.dump((batch.schema.names, [column.to_pylist() for column in batch.columns]), sys.stdout.buffer)
    sys.stdout.flush()
"""


def parquet_records(file: File) -> Iterator[tuple[int, Record]]:
    """The rows of a Parquet file, a batch at a time."""
    row = 0
    with reading_errors(file.name), TemporaryFile() as copy, TemporaryFile() as errors:
        if not (direct := isinstance(file.stream.raw, io.FileIO) and file.stream.seekable()):
            shutil.copyfileobj(file.stream, copy)
            copy.flush()
        command, source = [sys.executable, "-Pc", _READER], file.stream if direct else copy
        with subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=errors) as reader:
            while (batches := reader.stdout) and batches.peek(1):  # type: ignore[attr-defined]
                names, columns = pickle.load(batches)
                for values in zip(*columns, strict=True):
                    yield (row := row + 1), dict(zip(names, values, strict=True))
        if reader.returncode:
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise QluceneError(
                f"cannot read {file.name} as Parquet after row {row}; is it damaged or cut short? ({cause})"
            )
