"""`run:FILE`: another tool's run as a stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qlucene.console import examples
from qlucene.errors import QluceneError
from qlucene.models.parameters import written
from qlucene.pipeline.stage import Ranking, Stage
from qlucene.ranking import Hits

if TYPE_CHECKING:
    from qlucene.pipeline.runner import Runner

_CHECKED = 100  # hits that are looked up, to tell a run on some other collection


@dataclass(frozen=True, repr=False)
class RunFile(Stage):
    path: str

    def run(self, runner: "Runner") -> Ranking:
        from qlucene.formats.align import pair_ids
        from qlucene.formats.runs import read_run
        from qlucene.run import uses_judgments

        index, request = runner.index, runner.request
        run, ids = read_run(index.working_folder / self.path, index.reading), list(request.queries)
        theirs = run["qid"].unique().tolist()
        names = pair_ids(ids, theirs, "the topics", self.path, complete=False)
        if ids and not names:
            raise QluceneError(
                f"{self.path} has none of the topics: {examples(theirs)} against {examples(ids)}"
            )
        sample = run["docno"].iloc[:: len(run) // _CHECKED + 1].tolist()
        if not index.stored.contains(sample).any():
            raise QluceneError(f"{self.path} ranks no document of this collection: it has {examples(sample)}")
        hits = Hits.of_run(run, list(map(names.get, ids))).head(request.hits).without(ids, request.excluded)
        hits.warn_of_empty(ids, f"{self.path} has none")
        return Ranking(hits, {}, uses_judgments(run))

    def files(self) -> list[Path]:
        return [Path(self.path)]

    def __str__(self) -> str:
        return f"run:{written(self.path)}"
