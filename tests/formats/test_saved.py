"""A small collection and its run, saved in every way that pandas and the csv module can.

Each file gives the clean result or a refusal that names it, and the usual ways give the result. Nothing can
tell a reordering with no header that is itself a valid TREC run, as when whole scores swap with ids.
"""

import csv
import itertools
import random

import pandas as pd
import pytest

from qlucene import QluceneError, read_documents, read_qrels, read_run, read_topics

WORDS = ("otter", "kelp,", 'a "sea"', "urchin;", "diet", "海獭", "it's", "a|b", "tide", "2020")
QUOTING = (csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC)
SEPARATORS = {",": "csv", ";": "csv", "\t": "tsv", "|": "csv", " ": "txt"}
ORDERS = 2  # of the columns, beside their own


def collection(seed):
    """By turns, ids are numbers from 1 or names, and scores are fractions or whole numbers."""
    rng = random.Random(seed)
    name = (lambda prefix, number: number + 1) if seed % 2 else "{}{}".format

    def text(joint):
        return "".join(word + rng.choice(joint) for word in rng.choices(WORDS, k=rng.randint(5, 9))).strip()

    docnos, qids = [name("d", n) for n in range(30)], [name("q", n) for n in range(6)]
    hits, judgments = [], []
    for qid in qids:
        scores = sorted(rng.sample(range(2, 900), 8), reverse=True)
        for rank, (docno, score) in enumerate(zip(rng.sample(docnos, 8), scores, strict=True), 1):
            hits.append((qid, "Q0", docno, rank, score if seed // 2 else -1 - rank - 1 / score, "mine"))
        judgments += [(qid, 0, docno, rng.randint(0, 2)) for docno in rng.sample(docnos, 5)]
    run = pd.DataFrame(hits, columns=["qid", "Q0", "docno", "rank", "score", "tag"])
    qrels = pd.DataFrame(judgments, columns=["query_id", "iteration", "doc_id", "relevance"])
    return {
        "documents": [pd.DataFrame({"docno": docnos, "text": [text("       \n\t") for _ in docnos]})],
        "topics": [pd.DataFrame({"qid": qids, "query": [text(" ") for _ in qids]})],
        "qrels": [qrels, qrels.drop(columns="iteration")],
        "run": [
            run[c.split()]
            for c in (" ".join(run), "qid docno rank", "qid docno score", "qid docno score rank")
        ],
    }


READERS = {
    "documents": (lambda path: [each[:2] for each in read_documents(path)], [0, 1]),
    "topics": (lambda path: list(read_topics(path).items()), [0, 1]),
    "qrels": (lambda path: read_qrels(path).to_numpy(), ["query_id", "doc_id", "relevance"]),
    "run": (lambda path: read_run(path)[["qid", "docno"]].to_numpy(), ["qid", "docno"]),
}


def ways(frame, rng):
    """The name and the text of each file, and whether that way of saving is a usual one."""
    own = tuple(frame)
    orders = list(itertools.permutations(own))[1:]
    standard = own[-1] != "score" and own[-2:] != ("score", "rank")
    for order in [own, *rng.sample(orders, min(len(orders), ORDERS))]:
        table = frame[list(order)]
        for mark, header, index in itertools.product(SEPARATORS, (True, False, "numbers"), (True, False)):
            quoting, end = rng.choice(QUOTING), rng.choice(["\n", "\r\n"])
            named = table.set_axis(range(len(own)), axis=1) if header == "numbers" else table
            text = named.to_csv(
                sep=mark, header=bool(header), index=index, quoting=quoting, lineterminator=end
            )
            usual = header is True or (not header and not index and order == own and standard)
            yield f"saved.{SEPARATORS[mark]}", text, usual and (mark != " " or len(own) > 2)
        for orient in ("records", "columns", "index", "split", "table", "values"):
            yield "saved.json", table.to_json(orient=orient, indent=rng.choice([0, 2])), orient != "values"
        yield "saved.jsonl", table.to_json(orient="records", lines=True), True


def cells(rows):
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", READERS)
def test_the_clean_result_or_a_refusal(write, kind, seed):
    (read, columns), faults = READERS[kind], []
    for frame in collection(seed)[kind]:
        expected = cells((frame if columns == [0, 1] else frame[columns]).to_numpy())
        for name, text, usual in ways(frame, random.Random(seed)):
            try:
                if cells(read(write(name, text))) != expected:
                    faults.append(("misread", text[:120]))
            except QluceneError as error:
                if usual or name not in str(error):
                    faults.append((str(error).partition(name)[2], text[:120]))
    assert not faults, "\n".join(map(repr, faults))
