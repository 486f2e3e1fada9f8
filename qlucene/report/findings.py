"""The sentence that opens a report. It claims a difference only where the paired test found one."""

import unicodedata
from collections.abc import Sequence

from qlucene.console import counted
from qlucene.evaluation.scores import JUDGED_FEEDBACK, Scores
from qlucene.report.tables import written

_MOST_NAMED = 2


def _isolated(name: str) -> str:
    """A right-to-left name is set apart, or it would draw the number after it to its left."""
    right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in name)
    return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" if right_to_left else name


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def finding(scores: Scores, collection: str) -> str:
    """How the systems stand against the baseline, on the first measure."""
    measure = scores.first_measure
    values = scores.summary[scores.summary["measure"] == measure].set_index("model")["value"]
    judged = [name for name, notes in scores.notes.items() if JUDGED_FEEDBACK in notes]

    def scored(name: str) -> str:
        return f"{_isolated(name)} ({written(values[name])})"

    def subject(names: Sequence[str]) -> str:
        shown = list(map(scored, names[:_MOST_NAMED]))
        if rest := len(names[_MOST_NAMED:]):
            shown.append(counted(rest, "other system"))
        return f"{_listed(shown)} {'is' if len(names) == 1 else 'are'}"

    tests = scores.tests(measure).sort_values("value", ascending=False, kind="stable").to_dict("records")
    higher = [row["model"] for row in tests if row["significant"] and row["difference"] > 0]
    lower = [row["model"] for row in reversed(tests) if row["significant"] and row["difference"] < 0]
    baseline = f"the baseline, {scored(scores.baseline)}"
    if not tests:
        claim = f"{_isolated(scores.baseline)} has {measure} {written(values.item())}"
    elif higher:
        claim = f"{subject(higher)} significantly higher in {measure} than {baseline}"
        claim += f"; {subject(lower)} significantly lower" if lower else ""
    elif lower:
        claim = f"no system is significantly higher in {measure} than {baseline}"
        claim += f"; {subject(lower)} significantly lower"
    else:
        claim = f"no system differs significantly in {measure} from {baseline}"
    caveat = f" Beware: {_listed(list(map(_isolated, judged)))} saw the judgments." if judged else ""
    return f"On {_isolated(collection)} ({counted(len(scores.topics), 'topic')}), {claim}.{caveat}"
