"""Joining topics, or a run, with judgments that may spell or number the topics differently."""

from collections.abc import Iterable

import pandas as pd

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.query import Topic, Topics

_CRANFIELD_TOPICS, _CRANFIELD_LAST_ID = 225, 365


def align_topics(topics: Topics, qrels: pd.DataFrame) -> dict[str, Topic]:
    """The judged topics, under the ids that the qrels give them. See `match_ids`."""
    names = match_ids(topics, qrels["qid"].unique(), "the topics", complete=True)
    return {judged: topics[qid] for qid, judged in names.items()}


def align_run(run: pd.DataFrame, qrels: pd.DataFrame, what: str = "the run") -> pd.DataFrame:
    """The rows of the judged topics, under the ids that the qrels give them. See `match_ids`."""
    codes, ids = pd.factorize(run["qid"])
    names = match_ids(ids, qrels["qid"].unique(), what)
    renamed = pd.Series([names.get(qid) for qid in ids], dtype=object)
    aligned = run.assign(qid=renamed.take(codes).set_axis(run.index))
    return aligned[renamed.notna().to_numpy()[codes]].reset_index(drop=True)


def pair_ids(ids: list[str], others: list[str], what: str, other: str, complete: bool) -> dict[str, str]:
    """Map each of `ids` to the one of `others` that means the same topic, where there is one."""
    return _by_position(ids, others, what, other, complete) or _by_number(ids, others, what, other)


def match_ids(ids: Iterable[str], judged: Iterable[str], what: str, complete: bool = False) -> dict[str, str]:
    """Map each topic id that has judgments to its id in the qrels, and report what is left on either side.

    `051` matches `51`, and the ids printed in cran.qry match cranqrel's positions. No topic in common is an
    error, and so is any other numbering that looks positional. `what` names the owner of `ids` in messages.
    `complete` says that `ids` lists every topic, where a run may lack those that had no hits.
    """
    ids, judged = list(ids), list(judged)
    names = pair_ids(ids, judged, what, "the qrels", complete)
    if not names:
        raise QluceneError(
            f"{what} and the qrels have no topic in common: {examples(ids) or 'none'} against "
            f"{examples(judged)}; check that they belong to one collection and split"
        )
    if unjudged := [qid for qid in ids if qid not in names]:
        log.info("%s: left out %s without judgments (%s)", what, *_some(unjudged))
    found = set(names.values())
    if missing := [qid for qid in judged if qid not in found]:
        log.warning("%s: nothing for %s of the qrels (%s); each scores 0", what, *_some(missing))
    return names


def _some(ids: list[str]) -> tuple[str, str]:
    return counted(len(ids), "topic"), examples(ids)


def _is_number(qid: str) -> bool:
    return qid.isascii() and qid.isdigit()


def _unpadded(qid: str) -> str:
    return (qid.lstrip("0") or "0") if _is_number(qid) else qid


def _by_number(ids: list[str], judged: list[str], what: str, other: str) -> dict[str, str]:
    """Equal ids, and among the rest, ids that differ in leading zeros alone."""

    def only_spellings(side: list[str]) -> dict[str, str | None]:
        spellings: dict[str, str | None] = {}
        for qid in side:
            spellings[_unpadded(qid)] = None if _unpadded(qid) in spellings else qid
        return spellings

    exact = set(ids) & set(judged)
    ours, theirs = (only_spellings([qid for qid in side if qid not in exact]) for side in (ids, judged))
    names = {}
    for qid in ids:
        if qid in exact:
            names[qid] = qid
        elif _unpadded(qid) in theirs:
            if not ours[_unpadded(qid)] or not (spelling := theirs[_unpadded(qid)]):
                raise QluceneError(
                    f"{what} and {other} spell topic {qid!r} in several ways that differ only in leading "
                    "zeros; give each topic one id in both"
                )
            names[qid] = spelling
    if respelt := [pair for pair in names.items() if pair[0] != pair[1]]:
        log.info("%s: ignored leading zeros, so topic %r is %r in %s", what, *respelt[0], other)
    return names


def _by_position(ids: list[str], judged: list[str], what: str, other: str, complete: bool) -> dict[str, str]:
    """Cranfield's numbering; nothing where the ids mean what they say."""
    if not ids or not all(_is_number(qid) and len(qid) < 10 for qid in ids + judged):
        return {}
    ours, theirs = {int(qid): qid for qid in ids}, {int(qid): qid for qid in judged}
    if theirs.keys() <= ours.keys() or not theirs.keys() & ours.keys():
        return {}
    if _printed_in_cranfield(ours) and max(theirs) <= _CRANFIELD_TOPICS:
        log.info("%s: joined Cranfield's printed ids (1 to 365) with %s by position (1 to 225)", what, other)
        return {ours[number]: theirs[at] for at, number in enumerate(sorted(ours), 1) if at in theirs}
    count = len(theirs)
    padded = any(qid.startswith("0") for qid in ids) and not any(qid.startswith("0") for qid in judged)
    if count == _CRANFIELD_TOPICS:
        suspect = padded or max(ours) > count
    else:  # as many topics as the qrels have, but with gaps; in a run, a few gaps are topics with no hits
        shifted = any(at != number and number in theirs for at, number in enumerate(sorted(ours), 1))
        telling = complete or len(theirs.keys() - ours.keys()) >= 10
        suspect = min(ours) == 1 and len(ours) == count and (padded or (shifted and telling))
    if (suspect and max(theirs) == count) or (_printed_in_cranfield(theirs) and ours.keys() - theirs.keys()):
        raise QluceneError(
            f"{what} ({examples(ids, 5)}) and {other} ({examples(judged, 5)}) seem to number the topics "
            "differently, one by printed id and one by position, as Cranfield does; renumber one of them"
        )
    return {}


def _printed_in_cranfield(numbers: dict[int, str]) -> bool:
    return (len(numbers), min(numbers), max(numbers)) == (_CRANFIELD_TOPICS, 1, _CRANFIELD_LAST_ID)
