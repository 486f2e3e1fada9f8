"""`qlucene tune`."""

from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import DATASET_HELP, DatasetFlags, Seed, SetupFlags, TuningFlags
from qlucene.cli.options import ModelKeys, TableFormat, refuse_unread


def tune(
    names: Annotated[list[str] | None, Argument(metavar="[DATASET]...", help=DATASET_HELP)] = None,
    *,
    model: Annotated[str, Option(help="The model to tune. Keys in its string stay fixed.")] = "dirichlet",
    measure: Annotated[
        str | None, Option("--measure", "-m", help="To maximise: the dataset's first, or AP.")
    ] = None,
    format: TableFormat = "text",
    setup: SetupFlags,
    tuning: TuningFlags,
    seed: Seed = 0,
    flags: DatasetFlags,
    keys: ModelKeys,
) -> None:
    """Search a grid of parameters, and report the score on topics that took no part in the choice."""
    from qlucene.experiments import tunings
    from qlucene.experiments.collection import Setup
    from qlucene.report.tables import show
    from qlucene.report.tunings import tuning_tables, tunings_tables

    ranking = keys.applied(model)
    refuse_unread("--topics", "--qrels", pipelines=[ranking])
    first, *others = datasets = flags.load(names or ())
    settings = ranking, tuning.plan(first, seed), measure, Setup(**setup)
    if others:
        show(tunings_tables(tunings.tune(datasets, *settings), format), format)
    else:
        show(tuning_tables(tunings.tune(first, *settings), format), format)
