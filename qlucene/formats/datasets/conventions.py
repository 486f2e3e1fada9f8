"""How named collections are evaluated: their official measures, and whether self-hits are dropped."""

import re

from qlucene.formats.datasets import catalog, prebuilt
from qlucene.formats.files import on_disk

BEIR_NAMES = (
    *("arguana", "bioasq", "climate-fever", "cqadupstack", "dbpedia-entity", "fever", "fiqa", "hotpotqa"),
    *("msmarco", "nfcorpus", "nq", "quora", "robust04", "scidocs", "scifact", "signal1m", "trec-covid"),
    *("trec-news", "webis-touche2020"),
)
SELF_HITS = "Self-hits, which have the topic's id, are dropped"


def _from_grade(level: int, ndcg: str = "nDCG@10", ap_cutoff: str = "") -> tuple[str, ...]:
    """The usual measures, for judgments in which relevance starts at this grade."""
    rel = f"(rel={level})"
    return f"AP{rel}{ap_cutoff}", ndcg, f"P{rel}@10", f"RR{rel}", f"R{rel}@1000"


# By ir_datasets id, and by Pyserini's name. ir_datasets' own `official_measures` has gaps.
_OFFICIAL = {
    r"msmarco-passage/trec-dl-20|dl(19|20)-passage|beir/msmarco/test": _from_grade(2),
    r"msmarco-passage-v2/trec-dl-|dl2[1-3]-passage": _from_grade(2, ap_cutoff="@100"),
    r"msmarco-\w+/trec-dl-hard|trec-cast/v1/2020|clinicaltrials/2021/trec-ct-": _from_grade(2),
    r"antique/": _from_grade(3, "nDCG(gains={1:0,2:1,3:2,4:3})@10"),
    r"(kilt/)?codec\b": _from_grade(2, "nDCG(gains={1:0,2:1,3:2})@10"),
    r"msmarco-passage/(dev|train)|msmarco(-v1)?-passage[-.]dev": ("RR@10", "AP", "nDCG@10", "R@1000"),
}


def _collection_name(qrels: str) -> str:
    """Empty for a file, whatever it is called."""
    return "" if on_disk(qrels) else qrels.removeprefix(catalog.PREFIX).removeprefix(prebuilt.PREFIX)


def official_measures(qrels: str) -> tuple[str, ...]:
    """Those of judgments that go by name; empty where the usual ones serve."""
    name = _collection_name(qrels)
    return next((measures for names, measures in _OFFICIAL.items() if re.match(names, name)), ())


def is_beir(qrels: str) -> bool:
    """Whether these are BEIR's judgments by name. Its evaluation drops the hit whose id is the topic's."""
    return _collection_name(qrels).startswith(("beir/", "beir-v"))


def measures_note(qrels: str, measures: tuple[str, ...]) -> list[str]:
    """For a table, if it shows the official measures of these judgments."""
    official = measures and measures == official_measures(qrels)
    return (
        [f"Measures and relevance level are the official ones of {_collection_name(qrels)}."]
        if official
        else []
    )
