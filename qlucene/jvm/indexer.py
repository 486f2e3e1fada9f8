"""Runs Anserini's indexer, and notices the failures that it only logs."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError, require_choice
from qlucene.jvm import handles, trec_records
from qlucene.jvm.analyzer import lucene_part
from qlucene.jvm.jobs import Job
from qlucene.jvm.reader import BUILD_KEY
from qlucene.jvm.runtime import anserini_jar, explained, in_java, java_class, java_path
from qlucene.settings import IndexOptions

_BUFFER_MB = 256  # Anserini's 4096 would let memory grow with the text
_ARGUMENTS = "io.anserini.index.IndexCollection$Args"
_BATCH = 256  # documents
_ROLLBACK_MILLISECONDS = 2000


class Outcome(NamedTuple):
    analyzer_class: str
    left_out: int
    """Documents that Anserini found empty or not indexable, and so did not add."""


def check_classes(options: IndexOptions) -> None:
    """Refuse a collection or generator class that this Anserini lacks."""
    with ZipFile(anserini_jar()) as jar:
        classes = [
            Path(name) for name in jar.namelist() if name.startswith("io/anserini/") and "$" not in name
        ]
    for package, name in (("collection", options.collection), ("generator", options.generator)):
        known = sorted(
            c.stem
            for c in classes
            if c.parent.name == package
            and c.stem.endswith(package.title())
            and c.stem != "DocumentCollection"
        )
        if name:
            require_choice(f"Anserini {package}", name, known)


@cache
def _error_log() -> tuple[Any, Any]:
    """A log4j appender that takes only errors, and the buffer that it writes."""
    core, logged = "org.apache.logging.log4j.core", java_class("java.io.ByteArrayOutputStream")()
    level = java_class("org.apache.logging.log4j.Level").ERROR
    errors = java_class(f"{core}.filter.ThresholdFilter").createFilter(level, None, None)
    appender = java_class(f"{core}.appender.OutputStreamAppender").createAppender(
        None, errors, logged, "qlucene", False, True
    )
    appender.start()
    return appender, logged


@contextmanager
def _overheard(doing: str) -> Iterator[Callable[[], None]]:
    """Use Anserini in silence. Yields a check, which raises what it has logged or printed of a failure."""

    def check() -> None:
        traces = printed.toString()
        failed = "Exception" in traces or "Error" in traces
        if report := logged.toString() + (traces if failed else ""):
            raise explained(doing, report)

    with in_java(doing):
        system, printed = java_class("java.lang.System"), java_class("java.io.ByteArrayOutputStream")()
        context = java_class("org.apache.logging.log4j.core.LoggerContext").getContext(False)
        root, (ours, logged) = context.getConfiguration().getRootLogger(), _error_log()
        errors, level, appenders = system.err, root.getLevel(), root.getAppenders().values().toArray()
        logged.reset()
        try:
            system.setErr(java_class("java.io.PrintStream")(printed, True))
            for appender in appenders:
                root.removeAppender(appender.getName())
            root.addAppender(ours, None, None)
            yield check
        finally:
            root.removeAppender("qlucene")
            for appender in appenders:
                root.addAppender(appender, None, None)
            java_class("org.apache.logging.log4j.core.config.Configurator").setRootLevel(level)
            system.setErr(errors)


def _collection(source: Path, name: str) -> tuple[Any, list[Path]]:
    """A collection class on a folder, and the files that it reads. It passes over others without a word."""
    with _overheard(f"opening the input with {name}"):
        opened = java_class(f"io.anserini.collection.{name}")(java_path(source))
        files = sorted(Path(path.toString()) for path in opened.getSegmentPaths().toArray())
    if passed := sorted(file.name for file in set(source.rglob("[!.]*")).difference(files) if file.is_file()):
        log.warning("Anserini's %s passes over %s: %s", name, counted(len(passed), "file"), examples(passed))
    if name in trec_records.COLLECTIONS:
        for file in files:
            with in_java(f"reading {file.resolve()} with {name}"):
                trec_records.check_file(opened, name, file)
    return opened, files


@cache
def _part(name: str) -> Callable[[Any], str]:
    return handles.text_function(handles.method("io.anserini.collection.SourceDocument", name, "String"))


@cache
def _field(name: str) -> Callable[[Any], str]:
    """From a source document to one of its fields, or to nothing if it lacks that one."""
    fields = handles.method("io.anserini.collection.MultifieldSourceDocument", "fields", "java.util.Map")
    value = handles.call(
        handles.method("java.util.Map", "get", "Object", "Object"), fields, handles.constant(name)
    )
    or_empty = handles.static("java.util.Objects", "toString", "String", "Object", "String")
    return handles.text_function(handles.call(or_empty, value, handles.constant("")))


def _file_documents(
    collection: Any, file: Path, fields: Sequence[str]
) -> Iterator[tuple[str, str, dict[str, str]]]:
    segment = collection.createFileSegment(java_path(file))
    found = segment.iterator()
    while found.hasNext():
        if (each := found.next()).indexable():
            apart = {name: _field(name)(each) for name in fields if hasattr(each, "fields")}
            yield _part("id")(each), _part("contents")(each), apart
    if segment.getErrorStatus():
        raise QluceneError(f"Anserini could not read all of {file.resolve()}")
    segment.close()


def collection_documents(
    source: Path, collection: str, fields: Sequence[str] = ()
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The id, text and `fields` of each document that an Anserini collection class finds in a folder."""
    opened, files = _collection(source, collection)
    for file in files:
        unread, more = _file_documents(opened, file, fields), True
        while more:
            with _overheard(f"reading {file.resolve()} with {collection}") as check:  # not across a yield
                batch = list(islice(unread, _BATCH))
                check()
            yield from batch
            more = len(batch) == _BATCH


def _arguments(source: Path, index: Path, options: IndexOptions, threads: int) -> Any:
    analysis = lucene_part(options.analysis)
    arguments = java_class(_ARGUMENTS)()
    heap_mb = java_class("java.lang.Runtime").getRuntime().maxMemory() >> 20
    values = {
        "collectionClass": options.collection,
        "generatorClass": options.generator,
        "input": str(source),
        "index": str(index),
        "threads": threads,
        "memoryBuffer": min(_BUFFER_MB, heap_mb // 4),
        "quiet": True,
        "language": analysis.language,
        "stemmer": analysis.stemmer,
        "keepStopwords": analysis.keep_stopwords,
        "pretokenized": analysis.pretokenized,
        "tweetStemming": True,  # as in the TweetAnalyzer that queries will get
        "storeRaw": options.store_raw,
        "storeContents": options.store_contents,
        "storeDocvectors": options.store_docvectors,
        "storePositions": options.store_positions,
        "optimize": options.optimize,
    }
    if analysis.stopwords is not None:
        values["stopwords"] = str(index / "qlucene-stopwords.txt")
        (index / "qlucene-stopwords.txt").write_text("\n".join(analysis.stopwords), encoding="utf-8")
    for name, value in values.items():
        setattr(arguments, name, value)
    if options.fields:  # pyjnius cannot assign an array
        names = handles.call(
            handles.method("String", "split", "String[]", "String"),
            handles.constant(" ".join(options.fields)),
            handles.constant(" "),
        )
        assign = handles.field_setter(_ARGUMENTS, "fields", "String[]")
        handles.run(handles.call(assign, handles.constant(arguments), names))
    return arguments


class Indexer:
    """Anserini's IndexCollection on the folder `source`. Files can be added one by one before it runs."""

    def __init__(self, arguments: Any, build: str, check: Callable[[], None]) -> None:
        self._arguments, self._check = arguments, check
        self._java = java_class("io.anserini.index.IndexCollection")(arguments)
        self._writer = self._java.writer
        data = java_class("java.util.HashMap")()
        data.put(BUILD_KEY, build)
        self._writer.setLiveCommitData(data.entrySet())
        self._working: list[tuple[Job, Path | None]] = []

    def _start(self, runnable: Any, file: Path | None = None) -> None:
        run = handles.call(handles.method("Runnable", "run", "void"), handles.constant(runnable))
        self._working.append((Job(run), file))

    def _wait(self, leave: int, tick: Callable[[], object] = lambda: None) -> None:
        while len(self._working) > leave:
            job, file = self._working[0]
            while not job.wait():
                self._check()
                tick()
            self._check()  # the first failure printed is the cause of any that follow
            job.result()
            del self._working[0]
            if file:
                file.unlink()

    def add(self, file: Path) -> None:
        """Index a file and delete it, while the caller prepares the next one."""
        self._wait(leave=self._arguments.threads - 1)
        generator = java_class(f"io.anserini.index.generator.{self._arguments.generatorClass}")
        worker = java_class("io.anserini.index.AbstractIndexer$IndexerThread")
        self._start(worker(self._java, java_path(file), generator(self._arguments)), file)

    def finish(self, advance: Callable[[int], None]) -> Outcome:
        """Index what the source folder holds, and commit."""
        self._wait(leave=0)
        analyzer, reported = self._writer.getAnalyzer().getClass().getName(), 0

        def tick() -> None:
            nonlocal reported
            added = self._writer.getPendingNumDocs()
            advance(added - reported)
            reported = added

        self._start(self._java)
        self._wait(0, tick)
        if (tragedy := self._writer.getTragicException()) is not None:
            raise explained("indexing", tragedy.toString())
        counters = self._java.getCounters()
        if errors := counters.errors.get():
            raise QluceneError(
                f"Anserini's {self._arguments.collectionClass} could not read {errors} of the input's "
                "files or documents"
            )
        return Outcome(analyzer, counters.empty.get() + counters.unindexable.get() + counters.skipped.get())

    def abandon(self) -> None:
        """Close the writer, which stops any thread that is still adding to it."""
        rollback = handles.method("lucene.index.IndexWriter", "rollback", "void")
        for job in (
            Job(handles.call(rollback, handles.constant(self._writer))),
            *(job for job, _ in self._working),
        ):
            job.wait(_ROLLBACK_MILLISECONDS)


@contextmanager
def indexer(source: Path, index: Path, options: IndexOptions, threads: int, build: str) -> Iterator[Indexer]:
    """An indexer that writes `index`. It commits only if it is told to finish."""
    collection = str(options.collection)
    _collection(source, collection)
    try:
        with _overheard(f"indexing with {collection}") as check:
            opened = Indexer(_arguments(source, index, options, threads), build, check)
            try:
                yield opened
            finally:
                opened.abandon()
    except QluceneError as error:
        if not re.search("out of memory|No space|quota|too large", str(error)):
            deque(collection_documents(source, collection), 0)  # the indexer does not say in which file
        raise
