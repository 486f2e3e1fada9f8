"""A student's implementation, right and with slips, on our tokens and on tokens of their own."""

import json
import re
import shlex
from collections import Counter
from math import exp, log

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import qlucene
from qlucene import QluceneError
from qlucene.cli import app
from qlucene.formats.datasets.loading import SAMPLE

TEXTS = {each.id: each.text for each in qlucene.read_documents(SAMPLE / "corpus.jsonl")} | {"blank": ""}
TOPICS = dict(list(qlucene.read_topics(SAMPLE / "topics.tsv").items())[:6]) | {"99": "bee bee colonies"}


def student(documents, topics, term, final=float, every=False):
    """`term` gets tf, dl and all else that a slip might read, by name."""
    counts = {docno: Counter(tokens) for docno, tokens in documents.items()}
    cf = Counter(token for tokens in documents.values() for token in tokens)
    df = Counter(token for each in counts.values() for token in each)
    totals = {"t": cf.total(), "s": df.total(), "n": sum(map(bool, counts.values())), "v": len(cf)}
    rows = []
    for qid, query in topics.items():
        known = [token for token in query if token in cf]
        for docno, own in counts.items():
            if every or any(token in own for token in known):
                sizes = totals | {"dl": own.total(), "u": len(own), "q": len(known)}
                terms = (term(tf=own[w], cf=cf[w], df=df[w], p=cf[w] / totals["t"], **sizes) for w in known)
                rows.append((qid, docno, float(f"{final(sum(terms)):.8g}")))
    return pd.DataFrame(rows, columns=["qid", "docno", "score"])


def dirichlet(tf, dl, p, mu=1000, **_):
    return log((tf + mu * p) / (dl + mu))


def jm(tf, dl, p, **_):
    return log(0.9 * tf / max(dl, 1) + 0.1 * p)


def bm25(tf, dl, df, n, t, idf=lambda odds: log(1 + odds), **_):
    return idf((n - df + 0.5) / (df + 0.5)) * tf * 1.9 / (tf + 0.9 * (0.6 + 0.4 * dl * n / t))


def from_df(tf, dl, df, s, mu=1000, **_):
    return dirichlet(tf, dl, df / s, mu)


def distinct(tf, u, p, **_):
    return dirichlet(tf, u, p)


def unusual(tf, dl, p, **_):
    return dirichlet(tf, dl**1.1, p)


def tokenised(split):
    return [{name: split(text) for name, text in texts.items()} for texts in (TEXTS, TOPICS)]


def words(text):
    return re.findall(r"\w+", text.lower())


def awkward(text):
    """Keeps stop words, case and punctuation, cuts words, and has empty tokens and some with spaces."""
    return [token[:5] for token in re.split(r"(, |\.)| ", text) if text and token is not None]


@pytest.fixture(scope="module")
def sample(make_index):
    return make_index(TEXTS)


@pytest.fixture(scope="module")
def exported(sample, tmp_path_factory):
    qlucene.export(sample, folder := tmp_path_factory.mktemp("export"), TOPICS)
    files = ((folder / f"{name}.jsonl").read_text().splitlines() for name in ("documents", "queries"))
    return [{each["id"]: each["contents"].split() for each in map(json.loads, lines)} for lines in files]


@pytest.mark.parametrize(
    "model, term, words",
    [
        ("dirichlet", distinct, "length is its number of distinct terms, not of tokens."),
        ("dirichlet", lambda tf, u, cf, s, **_: dirichlet(tf, u, cf / s), "the sum of those"),
        ("dirichlet", from_df, "df / the sum of all df"),
        ("dirichlet", lambda tf, dl, df, n, **_: dirichlet(tf, dl, df / n), "df / the number of documents"),
        ("dirichlet", lambda tf, dl, df, t, **_: dirichlet(tf, dl, df / t), "df / the number of tokens"),
        ("dirichlet", lambda tf, dl, cf, v, **_: dirichlet(tf, dl, cf / v), "cf / the number of distinct"),
        ("dirichlet", lambda tf, dl, v, **_: dirichlet(tf, dl, 1 / v), "1 / the number of distinct"),
        ("dirichlet", lambda tf, dl, cf, t, v, **_: dirichlet(tf, dl, (cf + 1) / (t + v)), "(cf + 1) /"),
        ("dirichlet", lambda tf, dl, p, **_: tf and dirichlet(tf, dl, p), "matched terms only"),
        ("dirichlet", lambda tf, dl, p, **_: dirichlet(tf, tf and dl, p), "no length penalty for unmatched"),
        ("dirichlet", lambda tf, p, **_: log(tf + 1000 * p), "length is left out"),
        ("dirichlet", lambda tf, dl, p, q, **_: log(tf + 1000 * p) - log(dl + 1000) / q, "added once"),
        ("dirichlet", lambda tf, dl, p, **_: log((tf + 1000 * p) / dl), "mu is left out"),
        ("dirichlet", lambda tf, dl, p, **_: dirichlet(min(tf, 1), dl, p), "tf is 1"),
        ("dirichlet", lambda tf, u, df, s, **_: dirichlet(min(tf, 1), u, df / s), "a set of terms"),
        ("dirichlet", lambda tf, dl, p, **_: dirichlet(tf / dl, dl, p), "tf is divided"),
        ("dirichlet", lambda tf, dl, p, **_: exp(dirichlet(tf, dl, p)), "probabilities are added"),
        ("dirichlet", lambda tf, dl, p, **_: -dirichlet(tf, dl, p), "wrong sign"),
        ("dirichlet", lambda tf, dl, v, **_: log((tf + 1) / (dl + v)), "Laplace's"),
        ("dirichlet", lambda tf, u, p, **_: tf and dirichlet(tf, u, p), "of tokens; and the sum is over"),
        ("jm", lambda tf, dl, cf, n, **_: jm(tf, dl, cf / n), "cf / the number of documents"),
        ("jm", lambda tf, dl, p, **_: jm(tf, dl, p) if tf else log(p), "without the factor lambda"),
        ("jm", lambda tf, p, **_: jm(tf, 1, p), "tf is not divided"),
        ("exact-bm25", lambda dl, t, u, s, **rest: bm25(dl=u, t=s, **rest), "the sum of those"),
        ("exact-bm25", lambda **counts: bm25(idf=log, **counts), "idf is ln((N - df"),
        ("exact-bm25", lambda n, **rest: bm25(n=n + 1, **rest), "documents with no tokens count"),
    ],
)
def test_a_slip_on_our_export_is_named(sample, exported, model, term, words):
    found = qlucene.validate(sample, TOPICS, model, student(*exported, term))
    assert words in found.reason and not (found.ok or found.analyzer_suspected), found.reason
    assert ("two slips" in found.reason) == ("; and" in words) and "counted once" not in found.reason


def test_a_slip_is_named_with_another_mu_and_in_probabilities(sample, exported):
    found = qlucene.validate(
        sample, TOPICS, "dirichlet", student(*exported, lambda **c: from_df(mu=250, **c))
    )
    assert "document frequency" in found.reason and found.parameters == {"mu": 250}
    assert qlucene.validate(sample, TOPICS, "dirichlet", student(*exported, dirichlet, exp)).ok
    found = qlucene.validate(sample, TOPICS, "dirichlet", student(*exported, distinct, exp))
    assert "distinct terms" in found.reason


def test_a_slip_that_fits_all_but_one_hit_is_not_named(sample, exported):
    run = student(*exported, distinct)
    run.loc[run.index[-1], "score"] -= 0.01
    found = qlucene.validate(sample, TOPICS, "dirichlet", run)
    assert found.reason.startswith("The cause was not found") and not found.analyzer_suspected


@pytest.mark.parametrize("model", ["spud", "absolute", "mle", "lucene-qld", "tfidf"])
def test_no_model_finds_a_cause_in_noise(sample, model):
    topics = {"17": "black holes", "3": "ocean tides"}
    run = sample.search(topics, "jm", 8)
    run["score"] = -10 - np.random.default_rng(1).random(len(run)).cumsum()
    assert qlucene.validate(sample, topics, model, run).reason.startswith("The cause was not found")


def test_a_scorers_slip_is_named_and_its_tokens_are_not_doubted(sample):
    def check(term):
        def scorer(query, document, collection):
            sizes = {"dl": document.total(), "u": len(document)}
            return sum(
                n * term(tf=document[w], p=collection.cf[w] / collection.tokens, **sizes)
                for w, n in query.items()
            )

        return qlucene.validate_scorer(sample, TOPICS, "dirichlet", scorer).reason

    assert "distinct terms" in check(distinct)
    assert "same tokens" in (reason := check(unusual)) and "--tokens" not in reason


def test_a_tokeniser_is_named_only_if_it_reproduces_the_run(sample, make_index):
    def check(run, index=sample):
        found = qlucene.validate(index, TOPICS, "dirichlet", run)
        assert found.verdict == "different" and "--tokens tokens.json" in found.reason
        assert found.analyzer_suspected == ("That reproduces every score." in found.reason)
        return found.reason

    unstemmed = make_index(TEXTS, stemmer="none").search(TOPICS, "dirichlet", 10)
    assert "with no stemming." in check(unstemmed)
    assert "stores no text" in check(
        unstemmed, make_index(TEXTS, options=qlucene.IndexOptions(store_text=False))
    )
    assert "with text split at white space." in check(student(*tokenised(str.split), dirichlet, every=True))
    assert "lower-case text, and with a slip: p(w) comes from" in check(student(*tokenised(words), from_df))
    assert check(student(*tokenised(words), unusual)).startswith("The cause was not found")


def test_the_verdicts_commands_settle_it(sample, tmp_path, monkeypatch):
    def crosscheck(*arguments):
        result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        return result.exit_code, result.stdout

    monkeypatch.chdir(tmp_path)
    documents, topics = tokenised(awkward)
    del topics["99"]  # the sample's file lacks it
    qlucene.write_run(student(documents, topics, dirichlet, every=True), "my run.txt", "mine")
    status, shown = crosscheck(
        *("crosscheck", "--index", str(sample.paths[0]), "--topics", str(SAMPLE / "topics.tsv")),
        *("--model", "dirichlet", "--partial", "--run", "my run.txt"),
    )
    assert status == 1 and "The cause was not found" in shown
    with open("tokens.json", "w") as file:
        assert 'json.dump({"documents": documents, "topics": topics}, open("tokens.json", "w"))' in shown
        json.dump({"documents": documents, "topics": topics}, file)
    command = shlex.split(re.search(r"qlucene (crosscheck --tokens.*)", shown)[1])
    status, shown = crosscheck(*command)
    assert status == 0 and "equal" in shown
    qlucene.write_run(student(documents, topics, distinct, every=True), "my run.txt", "mine")
    status, shown = crosscheck(*command)
    assert status == 1 and "distinct terms" in " ".join(shown.split())


def test_any_tokens_are_counted_as_they_are():
    random = np.random.default_rng(3)
    odd = ["", " ", "a b", "a%20;b", "%empty;", "A", "a", "\n", "\x1f", "\x00", "\xa0", "\u2003", "\ud800"]
    odd += ["<b>", "&amp;", "#combine(", "中", "é", "e\u0301", "😀" * 300, "😀" * 301, "\ufeff", "\uffff", 7]

    def drawn(size):
        return [odd[each] for each in random.integers(len(odd), size=size)]

    documents = {number: drawn(number % 30) for number in range(90)}
    topics = {number: [token, *drawn(2), "unheard"] for number, token in enumerate(odd)}
    run = student(documents, topics | {"none": []}, jm, every=True)
    assert qlucene.validate_tokens(documents, topics | {"none": []}, "jm", run).verdict == "equal"


def test_a_search_function_is_given_the_tokens():
    documents, topics = tokenised(awkward)

    def search(tokens):
        return dict(student(documents, {"q": tokens}, dirichlet)[["docno", "score"]].to_numpy())

    assert qlucene.validate_tokens(documents, topics, "dirichlet", search).verdict == "equal"


def test_a_pretokenized_index_serves_too(make_index):
    documents, topics = tokenised(str.split)
    index = make_index(TEXTS, pretokenized=True)
    assert qlucene.validate(index, TOPICS, "dirichlet", student(documents, topics, dirichlet, every=True)).ok


def test_an_empty_document_has_the_formulas_limit_or_no_score(sample, exported):
    run = student(*exported, dirichlet, every=True)
    for score, ok in ((run["score"], True), (-np.inf, True), (0.0, False)):
        found = qlucene.validate(
            sample, TOPICS, "dirichlet", run.assign(score=run["score"].mask(run["docno"] == "blank", score))
        )
        assert found.ok == ok and ok != ("but for the documents with no tokens" in found.reason)


@pytest.mark.parametrize(
    "saved, flags, message",
    [
        ('{"id": "d1"}\n{"id": "d2"}', "--run r", "not one JSON object"),
        ('{"documents": {"d": ["a"]}}', "--run r", "not one JSON object"),
        ('{"documents": [["a"]], "topics": {"1": ["a"]}}', "--run r", "documents must be a dict"),
        ('{"documents": {"d": {"a": 2}}, "topics": {"1": ["a"]}}', "--run r", "document d needs a list"),
        ('{"documents": {"d": ["a"]}, "topics": {"1": "a b"}}', "--run r", "topic 1 needs a list"),
        ("", "", "needs --run"),
        ("", "--run r --index i", "--index does not go with --tokens"),
        ("", "--run r --stemmer none", "taken as they are"),
    ],
)
def test_bad_tokens_are_refused(tmp_path, saved, flags, message):
    (file := tmp_path / "tokens.json").write_text(saved)
    with pytest.raises(QluceneError, match=message):
        CliRunner().invoke(app, ["crosscheck", "--tokens", str(file), *flags.split()], catch_exceptions=False)
