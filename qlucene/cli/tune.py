"""`qlucene tune`."""

from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import DATASET_HELP, DatasetFlags, Seed, SetupFlags, TuningFlags
from qlucene.cli.options import ModelKeys, TableFormat, refuse_unread


def tune(
    name: Annotated[str | None, Argument(metavar="[DATASET]", help=DATASET_HELP)] = None,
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
    from qlucene.experiments import tuning as grid_search
    from qlucene.experiments.collection import Setup
    from qlucene.formats.datasets.conventions import SELF_HITS
    from qlucene.report.summaries import tuning_tables, with_conventions
    from qlucene.report.tables import show

    ranking = keys.applied(model)
    refuse_unread("--topics", "--qrels", pipelines=[ranking])
    (dataset,) = flags.load([name] if name else [])
    outcome = grid_search.tune(dataset, ranking, tuning.plan(dataset, seed), measure, Setup(**setup))
    *tables, last = tuning_tables(outcome, format)
    conventions = dataset.conventions(own_measures=not measure)
    if dataset.remove_query or dataset.drops_copies:
        conventions.append(f"{SELF_HITS}." if dataset.remove_query else f"{SELF_HITS} if they hold its text.")
    show([*tables, with_conventions(last, conventions, format)], format)
