"""Query likelihood from a pretrained language model (Sachan et al., 2022)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qlucene.errors import QluceneError
from qlucene.models.base import Model
from qlucene.models.feedback import RM3
from qlucene.models.parameters import Rule, parameter
from qlucene.neural.checkpoints import find_checkpoint
from qlucene.neural.tokens import PLACEHOLDER

if TYPE_CHECKING:
    from qlucene.index.index import Index
    from qlucene.pipeline.scorer import Scorer

PROMPT = f"Passage: {PLACEHOLDER} Please write a question based on this passage."


@dataclass(frozen=True, kw_only=True, repr=False)
class Neural(Model):
    """The sum of ln P(token | the prompt with the document in it, and the query's earlier tokens)."""

    name = "neural"
    rerank_depth = 100
    tuning_note = (
        "neural scores each pair once, so values of blend cost nothing more; tuning an earlier stage brings "
        "it new hits, and can take several times as long as one run, so fix that stage's keys to avoid it"
    )

    model: str = parameter("google/flan-t5-base", Rule(text="a name on the Hugging Face Hub, or a folder"))
    prompt: str = parameter(PROMPT, Rule(text=f"a text that holds {PLACEHOLDER}"))

    def __post_init__(self) -> None:
        if self.additions:
            self._refuse(self.additions[0].name)
        super().__post_init__()
        if self.prompt.count(PLACEHOLDER) != 1:
            raise QluceneError(f"neural: prompt must hold {PLACEHOLDER} once, and is {self.prompt!r:.200}")

    def _refuse(self, part: str) -> None:
        raise QluceneError(
            f"neural reads the query's text, not its terms, so it takes no +{part}; "
            f"give that to the stage before it, as in dirichlet+{part}+rerank:neural"
        )

    def check_feedback(self, rm3: RM3) -> None:
        self._refuse(rm3.name)

    def check_search(self) -> None:
        raise QluceneError(f"neural only reranks another model's hits, as in bm25+rerank:{self}")

    def revisions(self) -> dict[str, str]:
        return {self.model: find_checkpoint(self.model).revision}

    def bind(self, index: "Index") -> "Scorer":
        return index.neural_scorer(self)
