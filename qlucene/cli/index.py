"""`qlucene index` and `qlucene clean`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qlucene.cli.command import refuse_flags
from qlucene.cli.options import Scheduler, refuse_unread
from qlucene.cli.pyserini_flags import IndexHabits
from qlucene.console import counted
from qlucene.settings import IndexOptions


def index(
    source: Annotated[
        list[str], Option("--input", help="A file, folder, archive or ir_datasets id; repeat for more.")
    ],
    path: Annotated[Path, Option("--index", help="The folder to create.")],
    options: IndexOptions,
    _: IndexHabits,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an index that is there.")] = False,
    threads: Annotated[
        int | None, Option(min=1, max=1024, help="Indexing threads; one for each core by default.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Build an Anserini index, which Pyserini opens too, and its snapshot."""
    from qlucene.index.build import build_index

    refuse_unread()
    if options.shards == 1:
        refuse_flags("builds shards on its workers, so it needs --shards", "--scheduler")
    built = build_index(
        source[0] if len(source) == 1 else source, path, options, overwrite, threads, scheduler
    )
    counts = built.statistics()
    empty = f" ({counts['empty']:,} without any word)" if counts["empty"] else ""
    left_out = (
        f"; Anserini left out {counted(counts['left_out'], 'empty document')}" if counts["left_out"] else ""
    )
    print(
        f"{path}: {counted(counts['documents'], 'document')}{empty}, {counted(counts['tokens'], 'token')}, "
        f"{counted(counts['terms'], 'term')}{left_out}"
    )


def clean(
    indexes: Annotated[
        list[Path] | None,
        Option(
            "--index", help="Whose snapshot; without it, the snapshots and neural scores in the cache folder."
        ),
    ] = None,
) -> None:
    """Delete snapshots and kept neural scores. Indexes stay whole, and both are made again when needed."""
    from qlucene.index.derived import remove_snapshots
    from qlucene.neural.store import remove_neural_scores

    freed = remove_snapshots(indexes) if indexes else remove_snapshots() | remove_neural_scores()
    for place, size in freed.items():
        print(f"removed {place} ({size / 1e6:,.1f} MB)")
    if not freed:
        print("no snapshot to remove")
