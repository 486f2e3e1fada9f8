"""Flags that several commands share.

A group is a function from flags to one value. A command that annotates a parameter with that value's
type gets the group's flags in its place.
"""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qlucene.cli.command import given_flags, refuse_flags
from qlucene.cli.reading_options import FILES, reading_flags
from qlucene.settings import Analysis, IndexOptions, Reading
from qlucene.storage import note_input

if TYPE_CHECKING:
    import pandas as pd

    from qlucene.pipeline.stage import Stage

_LISTS = ("--stopwords", "--user-dictionary", "--folds", "--prior")
_ANALYSIS, _STORAGE, _MODEL = "Analysis", "Indexing", "Exact models"


def _known_format(format: str) -> str:
    from qlucene.report.tables import check_format

    check_format(format)
    return format


Indexes = Annotated[
    list[str],
    Option("--index", help="A folder, or the name of a prebuilt index. Several are searched as one."),
]
Hits = Annotated[int, Option(min=1, help="Hits for each topic.")]
Threads = Annotated[int, Option(min=1, max=1024, help="Threads to search with. They never change a result.")]
TableFormat = Annotated[
    str, Option("--format", help="text, csv, json, markdown or latex.", callback=_known_format)
]
TopicsFile = Annotated[str, Option(help="A file of topics, or an ir_datasets id.")]
AnyModel = Annotated[str, Option(help="Any model that search takes.")]
RemoveQuery = Annotated[bool, Option("--remove-query", help="Drop the hit whose id is the topic's.")]
FeedbackQrels = Annotated[str | None, Option(help="Judgments, for +rm3:judged=true.")]
Output = Annotated[
    Path | None,
    Option(
        metavar="RUN",
        help="The run file to write; standard output by default.",
        callback=lambda path: None if str(path) == "-" else path,
    ),
]
OutputFormat = Annotated[str, Option(help="trec, msmarco, or jsonl for ids that hold spaces.")]
Language = Annotated[
    str | None,
    Option(
        help="Anserini's code: en, zh, de, ... By default that of the script, or en.",
        rich_help_panel=_ANALYSIS,
    ),
]
Stemmer = Annotated[
    str | None, Option(help="porter (the default), krovetz or none.", rich_help_panel=_ANALYSIS)
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
TopicFields = Annotated[
    list[str] | None, Option("--topic-field", help="title (the default), desc or narr; repeat to combine.")
]
QrelsFormat = Annotated[
    str | None, Option(help="The layout of the qrels, where their content leaves it open.")
]


def refuse_unread(*inputs: str, pipelines: "Iterable[Stage]" = ()) -> None:
    """Refuse the flags that say how to read a file which the command is not given.

    `inputs` are the flags of the files that the command always reads, under other names or none.
    """
    given = {*given_flags(), *inputs}
    for pipeline in pipelines:  # the files that a model string names are runs, or lists such as priors
        lists = {file for _, part in pipeline.parts() for file in part.files()}
        given.update("--prior" if file in lists else "--run" for file in pipeline.files())
    for flag in ("--topics", "--qrels", "--run"):
        if flag not in given:
            own = (
                each for each in sorted(given) if each.startswith(f"{flag}-") and each != "--topics-format"
            )
            refuse_flags(f"needs {flag}", *own, *(["--topic-field"] if flag == "--topics" else []))
    if given.isdisjoint((*_LISTS, *{"--topics"} & {*inputs})):  # a dataset's TOML file may name a list
        refuse_flags("is for a file of words, folds or priors, and none is given", "--list-encoding")
    if given.isdisjoint(("--input", "--topics", "--qrels", "--run", *_LISTS)):
        refuse_flags("is for reading a file, and none is given", "--encoding", "--keep-first")


def feedback_qrels(
    model: "Stage", qrels: str | None, format: str | None, reading: Reading
) -> "pd.DataFrame | None":
    """The judgments that a model's true relevance feedback reads."""
    if not qrels:
        return None
    from qlucene.formats.qrels import read_qrels

    if not any(each.judged for each in model.retrievals()):
        refuse_flags("is only for a model with +rm3:judged=true; `qlucene eval` measures a run", "--qrels")
    return read_qrels(qrels, format, reading)


def _analysis(
    reading: Reading,
    language: Language = None,
    stemmer: Stemmer = None,
    keep_stopwords: Annotated[
        bool,
        Option(
            "--keep-stopwords", "--keepStopwords", help="Remove no stop words.", rich_help_panel=_ANALYSIS
        ),
    ] = False,
    stopwords: Annotated[
        Path | None, Option(help="A file of stop words, one a line.", rich_help_panel=_ANALYSIS)
    ] = None,
    pretokenized: Annotated[
        bool, Option("--pretokenized", help="Only split at white space.", rich_help_panel=_ANALYSIS)
    ] = False,
    granularity: Annotated[
        str | None,
        Option(
            help="For Chinese: bigram (the default), character, word or subword.", rich_help_panel=_ANALYSIS
        ),
    ] = None,
    user_dictionary: Annotated[
        Path | None, Option(help="Words to keep whole, one a line.", rich_help_panel=_ANALYSIS)
    ] = None,
    tokenizer: Annotated[
        str | None, Option(help="A Hugging Face tokenizer, for subwords.", rich_help_panel=_ANALYSIS)
    ] = None,
    simplify: Annotated[
        bool, Option("--simplify", help="Fold Traditional Chinese to Simplified.", rich_help_panel=_ANALYSIS)
    ] = False,
) -> Analysis | None:
    """None if no flag was given."""
    given: dict[str, Any] = {
        "language": language,
        "stemmer": stemmer,
        "keep_stopwords": keep_stopwords,
        "pretokenized": pretokenized,
        "granularity": granularity,
        "tokenizer": tokenizer,
        "simplify": simplify,
    }
    given = {key: value for key, value in given.items() if value not in (None, False)}
    for key, file in (("stopwords", stopwords), ("user_words", user_dictionary)):
        if file:
            from qlucene.formats.lists import read_words

            given[key] = read_words(file, reading)
    analysis = Analysis(**given)
    analysis.refuse_unused_stemmer()
    return analysis if given else None


def _switch(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel=_STORAGE)


def _index_options(
    reading: Reading,
    analysis: Analysis | None,
    input_format: Annotated[
        str | None, Option(help="The documents' layout, where it is ambiguous.", rich_help_panel=FILES)
    ] = None,
    id_field: Annotated[
        str | None, Option(help="The key or column of a document's id.", rich_help_panel=FILES)
    ] = None,
    text_field: Annotated[
        list[str] | None, Option(help="A key or column to index; repeat for more.", rich_help_panel=FILES)
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(
            "--field",
            "--fields",
            help="A key or column to index apart too, for +fields; repeat for more.",
            rich_help_panel=FILES,
        ),
    ] = None,
    collection: Annotated[str | None, _switch(help="An Anserini collection class to read the input.")] = None,
    generator: Annotated[str, _switch(help="Anserini's document generator.")] = IndexOptions.generator,
    store_text: Annotated[bool, _switch(help="Keep the text, for snippets and for Anserini's RM3.")] = True,
    store_raw: Annotated[bool, _switch("--store-raw", "--storeRaw", help="Store source documents.")] = False,
    store_contents: Annotated[
        bool, _switch("--store-contents", "--storeContents", help="Store `contents`.")
    ] = False,
    store_docvectors: Annotated[
        bool, _switch("--store-docvectors", "--storeDocvectors", help="Store term vectors.")
    ] = False,
    store_positions: Annotated[
        bool, _switch("--store-positions", "--storePositions", help="Store positions.")
    ] = False,
    optimize: Annotated[bool, _switch("--optimize", help="Merge into one segment.")] = False,
    shards: Annotated[int, _switch(help="Build this many indexes under the one folder.")] = 1,
) -> IndexOptions:
    return IndexOptions(
        analysis=analysis or Analysis(),
        reading=replace(reading, format=input_format, id_field=id_field, text_fields=tuple(text_field or ())),
        collection=collection,
        generator=generator,
        store_text=store_text,
        store_raw=store_raw,
        store_contents=store_contents,
        store_docvectors=store_docvectors,
        store_positions=store_positions,
        optimize=optimize,
        shards=shards,
        fields=tuple(field or ()),
    )


@dataclass(frozen=True)
class ModelKeys:
    """Flags that stand for keys of a model string."""

    values: dict[str, str]

    def applied(self, spec: str, reranks: bool = False) -> "Stage":
        """The pipeline, with each key set on the last model that has it."""
        from qlucene.pipeline.parser import parse_reranker, with_shared_keys

        (pipeline,) = with_shared_keys([parse_reranker(spec) if reranks else spec], self.values)
        for file in pipeline.files():
            note_input(file)  # it is read late, and perhaps by a worker
        return pipeline


def _model_keys(
    candidates: Annotated[
        str | None,
        Option(help="matching (the default), or all to rank every document.", rich_help_panel=_MODEL),
    ] = None,
    prior: Annotated[
        str | None, Option(help="uniform, length, or a file of ids and weights.", rich_help_panel=_MODEL)
    ] = None,
    score: Annotated[
        str | None, Option(help="likelihood (the default), cross-entropy or kl.", rich_help_panel=_MODEL)
    ] = None,
) -> ModelKeys:
    given = {"candidates": candidates, "prior": prior, "score": score}
    return ModelKeys({key: value for key, value in given.items() if value is not None})


GROUPS: dict[object, Callable[..., object]] = {
    Reading: reading_flags,
    Analysis | None: _analysis,
    IndexOptions: _index_options,
    ModelKeys: _model_keys,
}


def _flags(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    flags: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = GROUPS.get(parameter.annotation)
        flags |= _flags(group) if group else {name: parameter.replace(kind=parameter.KEYWORD_ONLY)}
    return flags


def _called(function: Callable[..., object], given: dict[str, object]) -> object:
    parameters = inspect.signature(function).parameters.items()
    groups = {name: GROUPS.get(parameter.annotation) for name, parameter in parameters}
    return function(
        **{name: _called(group, given) if group else given[name] for name, group in groups.items()}
    )


def _set_heap(size: str | None) -> None:
    if size:
        os.environ["QLUCENE_HEAP"] = size


def _heap(
    heap: Annotated[
        str | None, Option(metavar="SIZE", help="Java's largest heap, such as 8g.", callback=_set_heap)
    ] = None,
) -> None:
    """Every command takes this flag."""


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer takes it: with each group's flags in the place of the group."""

    @wraps(command)
    def run(**given: object) -> None:
        _called(command, given)

    flags = _flags(command) | _flags(_heap)
    run.__signature__ = inspect.Signature(list(flags.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    return run
