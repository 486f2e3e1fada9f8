"""JSON records: one on each line, in an array, or nested as in SQuAD."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import orjson

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.formats.fields import BODIES, DOCUMENT_IDS, QUERIES, TOPIC_IDS, Record, Records, find_keys
from qlucene.formats.files import File

# Python writes NaN and half surrogate pairs, which orjson refuses, and only this decoder reads a prefix.
_LENIENT = json.JSONDecoder(
    parse_constant=lambda name: None,
    parse_int=lambda digits: int(digits) if len(digits) < 19 else digits,
    strict=False,
)
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")


def json_records(file: File, kind: str, names: Sequence[str] = ()) -> Records:
    """The records of a JSON file. `kind` and `names` are as in `read_records`."""
    first_line = file.head.lstrip().partition("\n")[0].rstrip()
    values = _lines(file) if first_line.startswith("{") and first_line.endswith("}") else _stream(file)
    start = list(islice(values, 2))
    if len(start) != 1:
        return chain(start, values)
    line, whole = start[0]
    if _is_squad(whole):
        file.unit = "paragraph"
        return _squad(file, whole["data"], kind)
    try:
        records = _unfolded(whole, kind, names)
    except ValueError as error:
        raise file.error(line, str(error)) from None
    if records is None:
        return start
    file.unit = "record"
    return enumerate(records, 1)


def _unfolded(whole: Record, kind: str, names: Sequence[str]) -> Iterable[Record] | None:
    """The records that one object holds, as pandas or nested dicts give them; None if it is one itself."""
    values, ids = list(whole.values()), ("id", *DOCUMENT_IDS, *TOPIC_IDS)
    if isinstance(whole.get("columns"), list) and isinstance(rows := whole.get("data"), list):
        if any(not isinstance(row, list) or len(row) != len(whole["columns"]) for row in rows):
            raise ValueError("each row of `data` must list a value for each of `columns`")
        return (dict(zip(map(str, whole["columns"]), row, strict=True)) for row in rows)
    nested, lists = all(isinstance(v, dict) for v in values), [v for v in values if isinstance(v, list)]
    if find_keys(whole, (*ids, *QUERIES, *BODIES, *names)):  # the keys are fields
        if nested:
            return ({key: column.get(row) for key, column in whole.items()} for row in values[0])
        if len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1:
            return (dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True))
        return None
    if len(lists) == 1 and all(isinstance(item, dict) for item in lists[0]):  # {"documents": [...]}
        return lists[0]
    inner = values[0] if nested and values else {}
    if kind in ("qrels", "run"):
        if not nested or find_keys(inner, (*TOPIC_IDS, "topic")):
            return values if nested else None
        number = "label" if kind == "qrels" else "score"
        return ({"qid": q, "docno": d, number: value} for q in whole for d, value in whole[q].items())
    if not all(isinstance(value, str | dict) for value in values):
        return None
    if (own := find_keys(inner, ids)) and "key" not in names:
        theirs = [str(value.get(own[0])) for value in values]
        rival = theirs != list(whole) and len(set(theirs)) == len(theirs)
        if find_keys(own, names) or (
            rival and list(whole) == [*map(str, range(len(whole)))]
        ):  # pandas' index
            return values
        if rival:
            raise ValueError(f"the ids may be the keys or {own[0]!r}; give --id-field key or {own[0]}")
    asked = ["id", *find_keys(["key"], names)]
    return (
        {**(v if isinstance(v, dict) else {"text": v}), **dict.fromkeys(asked, k)} for k, v in whole.items()
    )


def _is_squad(whole: Record) -> bool:
    data = whole.get("data")
    return isinstance(data, list) and any(isinstance(item, dict) and "paragraphs" in item for item in data)


def _squad(file: File, articles: list[Any], kind: str) -> Iterator[tuple[int, Record]]:
    count = 0
    try:
        for number, article in enumerate(articles):
            for within, paragraph in enumerate(article["paragraphs"]):
                count += 1
                docno = paragraph.get("id", f"{number}-{within}")
                if kind == "documents":
                    yield count, {"id": docno, "contents": paragraph["context"]}
                    continue
                for question in paragraph.get("qas", ()):
                    if not question.get("is_impossible"):
                        yield count, {"qid": question["id"], "text": question["question"], "docno": docno}
    except (KeyError, TypeError, AttributeError) as error:
        layout = "data, paragraphs, context, qas, id and question"
        raise file.error(max(count, 1), f"this does not follow SQuAD's layout ({layout}): {error}") from error


def _lines(file: File) -> Iterator[tuple[int, Record]]:
    for line, text in file.lines():
        try:
            record = orjson.loads(text)
            if len(text) > 2 * limits.JSON_DEPTH:
                orjson.dumps(record)  # refuses what is too deep to store
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            if not (text := text.strip().removeprefix("\ufeff")):
                continue
            try:
                record, end = _decode(text, 0)
            except (ValueError, RecursionError) as error:
                raise _invalid(file, line, error) from error
            if end < len(text):
                raise file.error(line, "invalid JSON: more follows the end of the record") from None
        yield line, record if type(record) is dict else _not_a_record(file, line)


def _stream(file: File) -> Iterator[tuple[int, Record]]:
    """The objects of an array, or objects that follow one another, holding few in memory at a time."""
    blocks, text, at, line, in_array = file.blocks(), "", 0, 1, False
    while True:
        problem = None
        if found := _NEXT_VALUE.search(text, at):
            line += text.count("\n", at, found.start())
            at = found.start()
            if found[0] == "[]"[in_array]:
                in_array, at = not in_array, at + 1
                continue
            if found[0] != "{":
                _not_a_record(file, line)
            try:
                record, end = _decode(text, at)
            except (ValueError, RecursionError) as error:
                position = getattr(error, "pos", at)
                problem = _invalid(file, line, error, text.count("\n", at, position))
                if position < len(text) - 10 and "Unterminated" not in str(error):  # more text cannot mend it
                    raise problem from error
            else:
                yield line, record
                line, at = line + text.count("\n", at, end), end
                continue
        file.check_size(line, len(text) - at, None if in_array else limits.JSON_CHARACTERS)
        more = list(islice(blocks, 1 + (len(text) - at) // 300_000))  # a long record is parsed few times
        if not more:
            if problem or in_array:
                raise problem or file.error(line, "the JSON array is not closed; is the file cut short?")
            return
        text, at = "".join([text[at:], *more]), 0


def _decode(text: str, at: int) -> tuple[Any, int]:
    value, end = _LENIENT.raw_decode(text, at)
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        if "recursion" in str(error).lower():
            raise RecursionError from error
        halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return _decode(halves.decode("utf-16", "replace"), 0)[0], end
    return value, end


def _invalid(file: File, line: int, error: Exception, lines_down: int = 0) -> QluceneError:
    if isinstance(error, RecursionError):
        return file.error(line, f"the JSON is nested more than {limits.JSON_DEPTH} levels deep")
    where = f" in the record that starts here, at line {line + lines_down}" if lines_down else ""
    cause = re.sub(r"( starting)? at$", "", getattr(error, "msg", str(error)))
    return file.error(line, f"invalid JSON{where}: {cause}")


def _not_a_record(file: File, line: int) -> Record:
    raise file.error(line, 'expected a JSON object, such as {"id": "1", "text": "..."}')
