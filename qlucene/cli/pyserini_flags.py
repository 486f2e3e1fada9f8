"""The flags that scripts pass to `python -m pyserini.search.lucene` and `pyserini.index.lucene`."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from typer import Option
from typer.core import TyperOption

from qlucene.additions.fields import Fields
from qlucene.cli.command import Command, given_flags, refuse_flags
from qlucene.cli.options import GROUPS
from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.formats.datasets.prebuilt import tuned_bm25
from qlucene.integrations import passages

if TYPE_CHECKING:
    import pandas as pd

    from qlucene.pipeline.stage import Stage


class _PyseriniCommand(Command):
    """Reads Anserini's `-flag` as `--flag`, and refuses by name the flags that qlucene lacks."""

    unsupported: ClassVar[dict[str, str]]
    """From a pattern of names to the reason."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [each for each in self.params if isinstance(each, TyperOption)]
        takes_value = {
            name: not each.is_flag for each in options for name in (*each.opts, *each.secondary_opts)
        }
        given, words = iter(args), list[str]()
        for word in given:
            if f"-{word.partition('=')[0]}" in takes_value:
                word = f"-{word}"
            for names, reason in self.unsupported.items():
                if found := re.fullmatch(rf"(--?(?:{names}))(?:=.*)?", word):
                    raise QluceneError(f"qlucene does not support Pyserini's {found[1]}: {reason}")
            if words[-2:-1] == ["--fields"] and not word.startswith("-"):  # Pyserini's takes several values
                words.append("--fields")
            words.append(word)
            if takes_value.get(word):
                words.extend(islice(given, 1))
        return super().parse_args(ctx, words)


_COUNTS = "it ranks by term frequencies, not by learned weights or vectors"


class SearchCommand(_PyseriniCommand):
    unsupported: ClassVar = {
        r"rocchio[\w-]*|rm3-py|prcl[\w.]*": "its feedback is RM3; use --rm3",
        r"impact|dense|hnsw|flat|ef-search|(onnx-)?encoder|encoded-corpus|min-idf": _COUNTS,
        r"dismax[\w.]*": "it adds up the fields' scores; use --fields alone",
        r"bm25qs": "it weights a query's terms by their counts, or as JSONL topics give them",
    }


class IndexCommand(_PyseriniCommand):
    unsupported: ClassVar = {
        r"append": "it builds an index whole; build another, and give both to --index when searching",
        r"impact": _COUNTS,
        r"bm25\.accurate": "the model exact-bm25 has true lengths on any index",
        r"uniqueDocid": "a repeated id is an error, unless --keep-first keeps the first",
        r"whitelist|tweet\.\w+": "filter or rewrite the documents first",
        r"shard\.\w+": "--shards N builds all the shards",
        r"analyzeWithHuggingFaceTokenizer": "use --tokenizer NAME",
        r"use(Auto)?CompositeAnalyzer": "an index has one analyzer",
        r"options": "use --help",
    }


def _flag(*names: str, help: str, **settings: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Pyserini's flags", **settings)


@dataclass(frozen=True)
class Ranking:
    """`--model`, or the flags that stand for one."""

    model: str | None
    qld: bool
    values: dict[str, float]
    rm3: bool
    fields: list[str]

    def first_stage(self, index: str) -> str:
        """The model string, with the k1 and b that Pyserini's command has for this `--index`."""
        if self.model:
            return self.model
        values = self.values if self.qld else tuned_bm25(index) | self.values
        if values != self.values:
            log.info("Pyserini's BM25 parameters for %s apply; `--model bm25` has k1=0.9 and b=0.4", index)
        settings = ",".join(f"{key}={value!r}" for key, value in values.items())
        fields = (
            f"+{Fields().with_values(dict(each.partition('=')[::2] for each in self.fields))}"
            if self.fields
            else ""
        )
        return f"{'qld' if self.qld else 'bm25'}:{settings}{fields}{'+rm3' if self.rm3 else ''}"

    def in_language(self, model: "Stage", language: str) -> "Stage":
        """Pyserini's `--rm3` keeps only terms of [a-z0-9] in every language, where `+rm3` does in English."""
        return model.with_values({"rm3.filter": True}) if self.rm3 and language != "en" else model


def _ranking(
    model: Annotated[
        str | None,
        Option(
            help="Such as dirichlet:mu=500, jm, lucene-qld or twostage+rm3. "
            "With neither this nor --qld, it is BM25, as in Pyserini."
        ),
    ] = None,
    bm25: Annotated[bool, _flag("--bm25", help="lucene-bm25, the default.")] = False,
    k1: Annotated[
        float | None, _flag("--k1", help="BM25's: 0.9, or Pyserini's for a prebuilt index.")
    ] = None,
    b: Annotated[float | None, _flag("--b", help="BM25's: 0.4, or Pyserini's for a prebuilt index.")] = None,
    qld: Annotated[bool, _flag("--qld", help="lucene-qld.")] = False,
    mu: Annotated[float | None, _flag("--mu", "--qld.mu", help="QLD's: 1000 by default.")] = None,
    rm3: Annotated[bool, _flag("--rm3", help="Add Anserini's RM3.")] = False,
    fields: Annotated[
        list[str] | None, _flag("--fields", help="Anserini's multifield search, as in contents=1 title=1.")
    ] = None,
) -> Ranking:
    values = {key: value for key, value in (("k1", k1), ("b", b)) if value is not None}
    if model is not None and (
        flags := sorted(given_flags() & {"--bm25", "--k1", "--b", "--qld", "--mu", "--rm3", "--fields"})
    ):
        raise QluceneError(
            f"--model and {flags[0]} exclude each other; a model string says it all, as in bm25:k1=1.2+rm3"
        )
    if qld and (bm25 or values):
        raise QluceneError(
            f"--qld and --{'bm25' if bm25 else min(values)} exclude each other; choose one model"
        )
    if not qld:
        refuse_flags("needs --qld; for the exact model, use --model dirichlet:mu=500", "--mu")
    return Ranking(model, qld, values if mu is None else {"mu": mu}, rm3, fields or [])


@dataclass(frozen=True)
class Passages:
    wanted: bool
    delimiter: str
    hits: int

    def applied(self, run: "pd.DataFrame") -> "pd.DataFrame":
        return passages.max_passage(run, self.delimiter, self.hits) if self.wanted else run


def _passages(
    max_passage: Annotated[
        bool, _flag("--max-passage", help="Rank documents, each by its best passage among the hits.")
    ] = False,
    max_passage_delimiter: Annotated[
        str, _flag(help="What follows the document's id in a passage's.")
    ] = passages.DELIMITER,
    max_passage_hits: Annotated[int, _flag(help="Documents for each topic.", min=1)] = passages.HITS,
) -> Passages:
    if not max_passage:
        refuse_flags("needs --max-passage", "--max-passage-hits", "--max-passage-delimiter")
    return Passages(max_passage, max_passage_delimiter, max_passage_hits)


class SearchHabits:
    """Flags that change no result of a search."""


def _search_habits(
    batch_size: Annotated[int, _flag("--batch-size", "--batch", help="Accepted; changes nothing.")] = 1,
    remove_duplicates: Annotated[bool, _flag("--remove-duplicates", help="Accepted; always so.")] = False,
    topics_format: Annotated[str, _flag(help="Only default: the content decides.")] = "default",
) -> None:
    if topics_format != "default":
        raise QluceneError(
            f"qlucene does not support Pyserini's --topics-format {topics_format}: it recognises TREC, "
            "TSV and JSONL topics by their content"
        )


class IndexHabits:
    """Flags that change nothing in an index."""


def _index_habits(
    memory_buffer: Annotated[int | None, _flag("--memoryBuffer", help="Accepted; changes nothing.")] = None,
    verbosity: Annotated[bool, _flag("--verbose", "--quiet", help="Accepted; change nothing.")] = False,
) -> None:
    """qlucene sizes the buffer by Java's heap, and prints notes of its own."""


GROUPS.update(
    {Ranking: _ranking, Passages: _passages, SearchHabits: _search_habits, IndexHabits: _index_habits}
)
COMMANDS = {"search": SearchCommand, "index": IndexCommand}
