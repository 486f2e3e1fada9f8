"""Topics from any source."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.formats import delimited, markup
from qlucene.formats.datasets import named
from qlucene.formats.fields import (
    QUERIES,
    SAMPLE_ROWS,
    TOPIC_IDS,
    Record,
    Records,
    Repeats,
    as_id,
    as_text,
    check_id_key,
    find_keys,
    plain,
)
from qlucene.formats.files import File, Place, open_input
from qlucene.formats.layouts import read_records, recognise
from qlucene.query import Terms, Topic
from qlucene.settings import Reading
from qlucene.storage import StrPath

_IDS = ("qid", "queryid", "id", *TOPIC_IDS, "topic")
_SYNONYMS = {
    "title": ("title", "query", *QUERIES),
    "query": ("query", *QUERIES),
    **dict.fromkeys(("desc", "description"), ("desc", "description", "question")),
    **dict.fromkeys(("narr", "narrative"), ("narr", "narrative")),
}
_INDRI_OPERATOR = re.compile(
    r"#(combine|weight|w?sum|w?syn|[bw]?and|or|not|max|sdm|rm|(uw|od):?\d*)\s*\(|#\d+\("
)
_SPACED = re.compile(r"\s*([\w.-]*\d[\w-]*)(?:[:.]?\s+|:)(.*)")


def read_topics(
    source: StrPath, fields: Sequence[str] = (), reading: Reading = Reading()
) -> dict[str, Topic]:
    """Queries by topic id, from a file or a named collection.

    `fields` are joined in their order, and may come as one string: `title+desc`. With none, a topic's query
    is its title or its only text.
    """
    names = re.findall(r"[^+,\s][^+,]*", fields if isinstance(fields, str) else ",".join(fields))
    if found := named.topics(source, all_fields=bool(names)):
        return _topics(*found, names, reading)
    with open_input(source, reading, "topics", wanted="topics|quer|qry") as file:
        return _topics(file, _records(file, names), names, reading)


def _records(file: File, names: Sequence[str]) -> Records:
    if element := markup.topic_tag(file):
        return markup.trec_topics(file, element)
    if (layout := recognise(file)) in ("tsv", "text", "html"):
        if (mark := delimited.separator(file)) == " " and "\t" not in file.head.strip():
            return _spaced(file)
        layout = "tsv" if mark.isspace() else "csv"
    return read_records(file, layout, "topics", names)


def _spaced(file: File) -> Iterator[tuple[int, Record]]:
    """Lines of an id with a digit in it, a space or a colon, and the query."""
    rows = [(line, text) for line, text in file.lines() if text.strip() and not delimited.COMMENT(text)]
    names = rows[0][1].split() if rows else []
    if len(names) == 2 and (plain(names[0]) in _IDS or delimited.only_counts_columns(names)):
        del rows[0]
    if rows and all(re.match(rf'{n} (\S+ ".*"|".*" \S+)\s*$', text) for n, (_, text) in enumerate(rows)):
        raise file.error(1, "the first column may be row numbers, beside the ids; part the columns with tabs")
    if prioritised := bool(rows) and all(re.match(r"\s*\d+:\d:", text) for _, text in rows):
        log.info("%s: read as id:priority:query", file.name)
    for line, text in rows:
        if not (found := len(text.lstrip().partition(" ")[0]) < limits.ID_BYTES and _SPACED.fullmatch(text)):
            raise file.error(line, f"expected a topic's id, a tab and its query, but found {text!r:.60}")
        query = found[2].partition(":")[2] if prioritised else found[2]
        cells = delimited.quoted_cells(query, " ")
        yield line, {"id": found[1], "text": cells[0] if len(cells) == 1 else query}


def _topics(place: Place, records: Records, names: Sequence[str], reading: Reading) -> dict[str, Topic]:
    topics: dict[str, Topic] = {}
    repeats = Repeats("topic id", reading.keep_first)
    unfilled = set(names)
    present: dict[str, None] = {}
    unsearched: dict[str, str] = {}
    keys, start = None, list(islice(records := iter(records), SAMPLE_ROWS))
    check_id_key(start, _IDS, place, "call the right one qid")
    for line, record in chain(start, records):
        if keys != (keys := tuple(record)):
            ids, weighted = find_keys(keys, _IDS), find_keys(keys, () if names else ("terms", "weights"))
            wanted = [_SYNONYMS.get(plain(name), [name]) for name in names] or [QUERIES]
            candidates = [find_keys(keys, synonyms) for synonyms in wanted]
            present.update(dict.fromkeys(key for key in keys if key not in ids))
            if not ids:
                raise place.error(line, f"no topic id among {examples(keys, 12)}; call it id or qid")
            if not (names or weighted or candidates[0]):
                raise place.error(line, f"no title or query among {examples(keys, 12)}; give --topic-field")
        if (qid := as_id(record[ids[0]], place, line)) in topics:
            repeats.add(qid, place, line)
        elif given := [key for key in weighted if record[key] is not None]:
            topics[qid] = _weighted(record, given, place, line)
        else:
            texts = [_first_text(record, choices, place, line) for choices in candidates]
            if not names and len(filled := [key for key in candidates[0] if record[key]]) > 1:
                unsearched |= {key: filled[0] for key in filled[1:] if record[key] != record[filled[0]]}
            unfilled -= set(compress(names, texts))
            topics[qid] = " ".join(" ".join(texts).split())
    if not topics:
        raise QluceneError(f"{place.name} holds no topics")
    if unfilled:
        raise QluceneError(
            f"{place.name}: no topic has text in the field {examples(sorted(unfilled))}; "
            f"choose --topic-field from {examples(list(present), 12)}"
        )
    repeats.report()
    for key, taken in unsearched.items():
        log.warning("%s: searching %r, and not %r; --topic-field chooses", place.name, taken, key)
    _report(topics, place, could_choose=not names and bool(find_keys(present, _SYNONYMS["desc"])))
    return topics


def _first_text(record: Record, keys: list[str], place: Place, line: int) -> str:
    text = next(filter(None, (as_text(record[key], place, line).strip() for key in keys)), "")
    if len(text) > limits.QUERY_CHARACTERS:
        raise place.error(line, f"the query is over the limit of {limits.QUERY_CHARACTERS:,} characters")
    if plain_query := re.fullmatch(r"#combine\s*\(([^#()]*)\)", text):
        return plain_query[1]
    if operator := _INDRI_OPERATOR.search(text):
        raise place.error(line, f"{operator[0]!r} would be searched as a word; give the query as plain text")
    return text


def _weighted(record: Record, keys: list[str], place: Place, line: int) -> Topic:
    weights = record[keys[0]]
    if len(keys) > 1 or not isinstance(weights, dict):
        raise place.error(line, 'give either "weights" or "terms", as an object such as {"word": 0.5}')
    if len(weights) > limits.QUERY_TERMS:
        raise place.error(line, f"the query is over the limit of {limits.QUERY_TERMS:,} terms")
    for word, weight in weights.items():
        if type(weight) not in (int, float) or not 0 <= weight <= limits.QUERY_WEIGHT:
            allowed = f"a number from 0 to {limits.QUERY_WEIGHT:,}"
            raise place.error(line, f"the weight of {word!r} is {weight!r:.40}; give {allowed}")
    return (Terms if plain(keys[0]) == "terms" else dict)({word: float(w) for word, w in weights.items()})


def _report(topics: dict[str, Topic], place: Place, could_choose: bool) -> None:
    if could_choose and not any(topics.values()):
        raise QluceneError(f"{place.name}: every title is empty; give --topic-field desc")
    if empty := [qid for qid, query in topics.items() if not query]:
        log.warning("%s: no query in %s (%s)", place.name, counted(len(empty), "topic"), examples(empty))
    if could_choose and (distinct := len(set(map(str, topics.values())))) * 2 <= len(topics):
        log.warning(
            "%s: %s share %s, so the query is probably the description: give --topic-field desc",
            *(place.name, counted(len(topics), "topic"), counted(distinct, "title")),
        )
