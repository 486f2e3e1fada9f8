"""`qlucene repeat`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import AnyThreads, IndexHome
from qlucene.cli.options import Scheduler, TableFormat


def repeat(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `compare` wrote.")],
    output: Annotated[Path, Option(metavar="DIR", help="The folder for the repeat.")],
    format: TableFormat = "text",
    threads: AnyThreads = None,
    indexes: IndexHome = Path("indexes"),
    scheduler: Scheduler = None,
) -> None:
    """Run a saved comparison again, and check that its runs come out byte for byte the same."""
    from qlucene.experiments.collection import Setup
    from qlucene.report.summaries import comparison_tables
    from qlucene.report.tables import show
    from qlucene.saving import folder as folders

    comparison = folders.repeat(folder, output, Setup(threads=threads, indexes=indexes, client=scheduler))
    show(comparison_tables(comparison, format), format)
