"""Cranfield's two traps: its best grade is 1, and its judgments number the topics by position."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import pandas as pd

from qlucene.console import examples, log
from qlucene.errors import QluceneError

EITHER_WAY = (
    "these grades may run either way (give --qrels-format cranfield if 1 is the best, else beir or trec)"
)

_TOPICS, _LAST_PRINTED_ID, _DOCUMENTS = 225, 365, 1400
_GRADES = {1: 4, 2: 3, 3: 2, 4: 1, 5: 0, -1: 0}
_GRADE_COUNTS = {1: 128, 2: 387, 3: 734, 4: 363}
_ENOUGH_TO_COMPARE = 50  # judgments, for the counts of their grades to mean something
_MANY_GAPS = 10  # more topics than a run would lack for having no hits


def in_doubt(counts: Counter[Any]) -> bool:
    """Whether grades, by their counts, fit Cranfield's scale without being known for its own."""
    return counts.keys() <= _GRADES.keys() and bool(counts.keys() & {-1, 4}) and not _are_whole(counts)


def _are_whole(counts: Counter[Any]) -> bool:
    return all(counts[grade] == count for grade, count in _GRADE_COUNTS.items())


def best_highest(qrels: pd.DataFrame, name: str, format: str | None) -> pd.DataFrame:
    """Qrels whose grades are reversed if they are Cranfield's. What may be a part of those is refused."""
    counts = Counter(qrels["label"].tolist())
    if format == "cranfield" and (others := counts.keys() - _GRADES.keys()):
        raise QluceneError(f"{name}: Cranfield's grades are 1 to 5 and -1, but one is {min(others)}")
    if format == "cranfield" or (format is None and _are_whole(counts)):
        log.info("%s: Cranfield's grades run from 1 (best) to 4; read as 4 to 1, and -1 as 0", name)
        return qrels.assign(label=qrels["label"].map(lambda grade: _GRADES.get(grade, 0)))
    if format is None and _may_be_part(qrels, counts):
        raise QluceneError(f"{name} may be part of Cranfield's judgments, so {EITHER_WAY}")
    return qrels


def _may_be_part(qrels: pd.DataFrame, counts: Counter[int]) -> bool:
    """Each topic of Cranfield has one row that is not relevant, graded -1, and more 4s than 1s overall."""
    skewed = len(qrels) >= _ENOUGH_TO_COMPARE and counts[2] + counts[3] > counts[4] > counts[1] > 0
    return (
        counts.keys() <= {0, *_GRADES}
        and (skewed or (-1 in counts and 0 not in counts and max(counts) > 1))
        and qrels["qid"][qrels["label"] <= 0].is_unique
        and pd.to_numeric(qrels["qid"], errors="coerce").between(1, _TOPICS).all()
        and pd.to_numeric(qrels["docno"], errors="coerce").between(1, _DOCUMENTS).all()
    )


def by_position(ids: list[str], judged: list[str], what: str, other: str, complete: bool) -> dict[str, str]:
    """Printed ids paired with positions; nothing where the ids mean what they say."""
    if not ids or not all(qid.isascii() and qid.isdigit() and len(qid) < 10 for qid in ids + judged):
        return {}
    ours, theirs = {int(qid): qid for qid in ids}, {int(qid): qid for qid in judged}
    if theirs.keys() <= ours.keys() or not theirs.keys() & ours.keys():
        return {}
    if _are_printed(ours) and max(theirs) <= _TOPICS:
        log.info("%s: joined Cranfield's printed ids (1 to 365) with %s by position (1 to 225)", what, other)
        return {ours[number]: theirs[at] for at, number in enumerate(sorted(ours), 1) if at in theirs}
    count = len(theirs)
    padded = any(qid.startswith("0") for qid in ids) and not any(qid.startswith("0") for qid in judged)
    if count == _TOPICS:
        suspect = padded or max(ours) > count
    else:  # as many topics as the qrels have, but with gaps; in a run, a few gaps are topics with no hits
        shifted = any(at != number and number in theirs for at, number in enumerate(sorted(ours), 1))
        telling = complete or len(theirs.keys() - ours.keys()) >= _MANY_GAPS
        suspect = min(ours) == 1 and len(ours) == count and (padded or (shifted and telling))
    if (suspect and max(theirs) == count) or (_are_printed(theirs) and ours.keys() - theirs.keys()):
        raise QluceneError(
            f"{what} ({examples(ids, 5)}) and {other} ({examples(judged, 5)}) seem to number the topics "
            "differently, one by printed id and one by position, as Cranfield does; renumber one of them"
        )
    return {}


def _are_printed(numbers: Collection[int]) -> bool:
    return (len(numbers), min(numbers), max(numbers)) == (_TOPICS, 1, _LAST_PRINTED_ID)
