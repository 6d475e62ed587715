"""A reply is bought once, and an error is never taken for an answer."""

import html
import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from urllib.parse import quote, quote_plus

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import outgrow
from outgrow.blackbox.apis import make_service
from outgrow.blackbox.keys import Secrets
from outgrow.blackbox.service import Answer
from outgrow.blackbox.suggestions import suggest_answer
from outgrow.blackbox.table import answers_table
from outgrow.data.answers.reading import read_answers
from outgrow.data.tables.cell_text import write_csv

from helpers import STORED, wait_until
from stand_in import KEY, labelled, scores, serving

FORMAT_1 = STORED / "journal-format-1"
TAGS = "result.tags[].[name, confidence]"


def tagged(request):
    tags = [{"name": name, "confidence": score} for name, score in scores(request.body).items()]
    return {"id": "r1", "result": {"tags": tags, "first": "anything"}}


def reading(reply, **settings):
    return make_service("http", {"endpoint": "http://127.0.0.1"}, settings).outcome(reply)


def test_another_reading_buys_nothing_whether_it_works_or_not(ask, swatches):
    with serving(tagged) as (url, requests):
        assert set(ask(url, "http", answer="result.first").answers["label"]) == {"anything"}
        assert set(ask(url, "http", answer=TAGS, version="id").answers["label"]) == {"red", "green", "blue"}
        written = (swatches / "asked.csv").read_bytes()
        for mistyped in ("result.tag", "result.tag", "result.tags[].nam"):
            with pytest.raises(outgrow.InputError, match="fail on 60 of the journal's replies"):
                ask(url, "http", answer=mistyped)
    assert (len(requests), (swatches / "asked.csv").read_bytes()) == (60, written)


def test_other_classes_buy_nothing(ask):
    with serving(lambda request: list(scores(request.body).values())) as (url, requests):
        with pytest.raises(outgrow.InputError, match="3 scores, and --classes has 2"):
            ask(url, "http", classes=["a", "b"])
        labels = [set(ask(url, "http", classes=list(names)).answers["label"]) for names in ("abc", "xyz")]
    assert (labels, len(requests)) == ([set("abc"), set("xyz")], 60)


@pytest.mark.parametrize(("api", "settings", "total"), [("huggingface", {}, 61), ("http", {"answer": "tags"}, 60)])
def test_an_unreadable_reply_stops_the_run_and_is_shown_with_what_would_read_it(ask, api, settings, total):
    with serving(tagged) as (url, requests):
        with pytest.raises(outgrow.InputError) as error:
            ask(url, api, **settings)
        assert len(requests) == 1
        assert all(words in str(error.value) for words in ('"id": "r1"', f"--set 'answer={TAGS}'"))
        assert ask(url, "http", answer=TAGS).failures == {}
    assert len(requests) == total


def test_an_odd_reply_later_on_stops_the_run_too_and_the_same_command_asks_again(ask):
    with serving(lambda request: {"odd": True} if len(requests) == 10 else labelled(request)) as (url, requests):
        with pytest.raises(outgrow.InputError, match='"odd": true'):
            ask(url, concurrency=1)
        assert (ask(url).answers["image"].nunique(), len(requests)) == (60, 61)


@pytest.mark.parametrize(
    ("reply", "entries"),
    [
        ({"id": 7, "prediction": "cat"}, [("cat", None)]),
        ({"data": {"class": "cat", "prob": 0.5}, "took": 0.25}, [("cat", 0.5)]),
        ({"meta": {"w": 9, "h": 9}, "my scores": {"cat": 0.75, "dog": 0.25}}, [("cat", 0.75), ("dog", 0.25)]),
        ({"outputs": [{"id": "x", "data": {"concepts": [{"id": "y", "name": "cat", "value": 0.5}]}}]}, [("cat", 0.5)]),
        ({"predictions": [[0.25, 0.75]]}, [(None, 0.25), (None, 0.75)]),
        ([{"Kind": "cat", "Share": 0.5}], [("cat", 0.5)]),
    ],
)
def test_the_suggested_expression_reads_the_reply(reply, entries):
    assert reading(reply, answer=suggest_answer(reply)).entries == entries


def test_an_error_inside_a_200_is_a_failure_that_a_rerun_asks_about(ask):
    def reply(request):
        return {"result": {"tags": []}, "error": "quota"} if 45 < len(requests) <= 60 else tagged(request)

    with serving(reply) as (url, requests):
        first, second = (ask(url, "http", answer=TAGS, concurrency=1) for _ in range(2))
    assert (first.answers["image"].nunique(), len(first.failures), second.asked, second.failures) == (45, 15, 15, {})


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ({"error": 429}, "Throttled"),
        ({"error": 429, "retry_after": 1.5}, "Throttled"),
        ({"statusCode": 503}, "Unusable"),
        ({"success": False}, "Rejected"),
        ("Quota exceeded", "Rejected"),
        ({"label": None, "message": "Invalid API key"}, "Rejected"),
        ({"label": "unknown", "errors": [{"message": "No"}]}, "Rejected"),
        ({"status": {"type": "error", "text": "No"}}, "Rejected"),
        ({"label": "cat", "error": None, "errors": [], "success": True, "status": "ok"}, "Answer"),
        ({"label": "cat", "error": {"code": 0, "message": ""}}, "Answer"),
        ({"error": 0.25, "fine": 0.75}, "Answer"),
        ("speed limit exceeded", "Answer"),
        ("entry forbidden", "Answer"),
    ],
)
def test_errors_are_told_from_answers(reply, kind):
    assert type(reading(reply)).__name__ == kind


@pytest.mark.parametrize(
    ("answer", "reply", "entries"),
    [
        ("result.tags", {"result": {"tags": [], "error": "quota exceeded"}}, None),
        ("outputs[0].name", {"status": {"code": 11005, "description": "Too many"}, "outputs": []}, None),
        ("outputs[0].name", {"status": {"code": 10000, "description": "Ok"}, "outputs": []}, []),
        ("data.label", {"code": 500101, "msg": "Balance is not enough", "data": None}, None),
        ("data.label", {"ok": False, "reason": "busy", "data": None}, None),
        ("result", {"status": "processing", "result": None}, None),
        ("result", {"status": "no_match", "message": "Nothing found", "result": None}, []),
        ("[label, confidence]", {"label": "Quota exceeded", "confidence": 0}, None),
        ("[label, confidence]", {"label": None, "confidence": 0.5}, []),
        ("[class_id, confidence]", {"class_id": 3, "confidence": 0.5}, [("3", 0.5)]),
        ("label", {"label": "cat", "message": "950 requests of your quota remain"}, [("cat", None)]),
        ("label", {"label": "cat", "status": {"code": 200, "elapsed": 429}, "has_fault": True}, [("cat", None)]),
        ("status", {"status": "failed", "confidence": 0.9}, [("failed", None)]),
        ("@", {"ok": 88, "error": 11}, [("ok", 88), ("error", 11)]),
    ],
)
def test_a_reply_without_labels_must_look_sound_and_one_with_labels_gets_the_benefit_of_doubt(answer, reply, entries):
    outcome = reading(reply, answer=answer)
    if entries is None:
        assert "is an error" in str(outcome)
    else:
        assert outcome.entries == entries


def test_a_mistyped_error_or_version_setting_buys_nothing_and_can_be_corrected(ask):
    with serving(lambda _: {"label": "cat", "status": "ok", "id": len(requests), "v": 1}) as (url, requests):
        ask(url, "http", answer="label", concurrency=1)
        with pytest.raises(outgrow.InputError, match="nothing was sent"):
            ask(url, "http", answer="label", error="status")
        with pytest.raises(outgrow.OutgrowError, match="changed from version"):
            ask(url, "http", answer="label", version="id")
        assert len(ask(url, "http", answer="label", version="v").answers) == len(requests) == 60


def test_hiding_keys_leaves_labels_alone(ask, monkeypatch):
    monkeypatch.setenv("OUTGROW_API_KEY", "testing")
    template = {"headers": {"X-Model-Key": "flowers"}, "json": {"image": "{base64}", "keywords": ["puppy dog"]}}
    labels = {"testing rig": 0.5, "puppy dog": 0.25, "Sunflowers": 0.125}
    with serving(lambda _: labels) as (url, _):
        assert set(ask(url, "http", template=template).answers["label"]) == set(labels)


def test_the_user_can_say_where_errors_are():
    reply = {"label": "cat", "error": 0.1, "trouble": ""}
    assert reading(reply, answer="label", error="trouble") == Answer([("cat", None)])
    assert "error" in str(reading(reply | {"trouble": "yes"}, answer="label", error="trouble"))


@pytest.mark.parametrize("trouble", [(429, b"", {}), (500, b"", {}), "hang"])
@pytest.mark.slow
def test_a_service_that_never_answers_is_announced_and_given_up_on(ask, monkeypatch, trouble):
    said, over = [], threading.Event()
    monkeypatch.setattr("outgrow.progress.message", said.append)
    monkeypatch.setattr("outgrow.blackbox.scheduler.FIRST_ANSWER_WITHIN", 0.5)

    def reply(_):
        if trouble != "hang":
            return trouble
        if len(requests) > 1:
            over.wait(60)
        return 500, b""

    with serving(reply) as (url, requests):
        with pytest.raises(outgrow.OutgrowError, match="gave no answer in"):
            ask(url, retries=1000)
        over.set()
    assert len(said) == 1
    assert ("throttling" in said[0]) == (trouble[0] == 429)


@pytest.mark.parametrize(("signals", "answers"), [([signal.SIGTERM], 11), ([signal.SIGINT] * 2, 10)])
@pytest.mark.slow
def test_a_signal_leaves_the_answers_so_far_and_a_second_does_not_wait(swatches, signals, answers):
    release = threading.Event()

    def reply(request):
        if len(requests) > 10:
            release.wait(60)
        return labelled(request)

    with serving(reply) as (url, requests):
        command = [sys.executable, "-m", "outgrow", "query", "images", "--api", "huggingface", "--endpoint", url]
        command += ["--concurrency", "1", "--out", "a.csv"]
        log = swatches / "stderr.txt"
        # A test run that a shell put in the background ignores Ctrl-C, and its children would inherit that.
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        with log.open("w") as stderr, subprocess.Popen(command, cwd=swatches, stderr=stderr) as process:
            signal.signal(signal.SIGINT, earlier)
            try:
                wait_until(lambda: len(requests) > 10)
                process.send_signal(signals[0])
                wait_until(lambda: "in flight" in log.read_text())
                if len(signals) == 2:
                    process.send_signal(signals[1])
                else:
                    release.set()
                process.wait(30)
            finally:
                process.kill()
                release.set()
    assert (process.returncode, pd.read_csv(swatches / "a.csv")["image"].nunique()) == (128 + signals[0], answers)


def test_percentages_that_do_not_add_up_are_not_taken_for_logits(ask, swatches):
    with serving(lambda _: {"a": 41, "b": 33, "c": 12}) as (url, requests):
        assert list(ask(url, "http").answers["score"][:3]) == [0.41, 0.33, 0.12]
        assert read_answers(swatches / "asked.csv", None, list("abcd")).probabilities[0, 0] == pytest.approx(0.41, 0.03)
        assert ask(url, "http", scores="logit").answers["score"][0] == pytest.approx(0.9997, 1e-4)
        with pytest.raises(outgrow.InputError, match="does not fit"):
            ask(url, "http", scores="probability")
    assert len(requests) == 60


@given(st.integers(0, 999), st.sampled_from([2, 3, 150]), st.sampled_from(["p", "%", "logit", "log"]), st.booleans())
@pytest.mark.slow
def test_the_output_reads_back_as_the_service_meant(tmp_path_factory, seed, count, scale, named):
    logits = np.random.default_rng(seed).normal(0, 3, (12, count))
    shares = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    given = {"p": shares, "%": 100 * shares, "logit": logits, "log": np.log(shares)}[scale]
    classes = [f"kind {number}" for number in range(count)]
    labels = classes if named else [None] * count
    answers = [(f"{n}.jpg", Answer.of(zip(labels, row, strict=True))) for n, row in enumerate(given)]
    path = tmp_path_factory.getbasetemp() / "read-back.csv"
    write_csv(answers_table(answers, classes), path)
    found = read_answers(path, None, classes).probabilities
    assert (list(found.argmax(1)), found.max(1)) == (list(shares.argmax(1)), pytest.approx(shares.max(1), abs=0.01))


ESCAPES = [
    lambda text: json.dumps(text).replace("/", "\\/"),
    lambda text: "".join(f"\\u{ord(c):04X}" if c in "+=&<" else c for c in text),
    lambda text: "".join(c if c.isalnum() else f"&#x{ord(c):x};" for c in text),
    html.escape,
    quote,
    quote_plus,
    lambda text: quote(quote(text, safe=""), safe="").lower(),
    lambda text: json.dumps(json.dumps(text).replace("/", "\\/")),
    repr,
]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=4, max_size=30), st.sampled_from(ESCAPES))
def test_a_key_is_hidden_however_it_is_escaped(middle, escape):
    key = f"s3cret{middle}tail"
    assert not {"s3cret", "tail"} & set(Secrets([key]).hide(f"bad key {escape(key)}!").replace("[", " ").split())
    assert "s3cret" not in Secrets([key]).hide(escape(key))


@pytest.mark.parametrize("status", [200, 401])
def test_no_secret_of_the_url_or_the_template_is_printed_or_stored(ask, swatches, caplog, status):
    def reply(request):
        echo = {"path": request.path, "headers": list(request.headers.values()), "key": KEY}
        return status, json.dumps(echo).replace("/", "\\/").encode()

    caplog.set_level("DEBUG")
    with serving(reply) as (url, _), pytest.raises(outgrow.InputError) as error:
        ask(f"{url}/api?code=s3cret-code", "http", answer="x", template={"headers": {"X-Auth": "Basic s3cret-header"}})
    stored = b"".join(path.read_bytes() for path in swatches.glob("asked*")).decode(errors="ignore")
    assert "[key]" in str(error.value)
    assert "s3cret" not in f"{error.value} {caplog.text} {stored}"


def test_a_key_stays_off_plain_http_beyond_loopback_unless_allowed(ask, monkeypatch):
    for api, endpoint in [("huggingface", "http://example.invalid"), ("rekognition", "http://example.invalid")]:
        with pytest.raises(outgrow.InputError, match="--allow-http"):
            ask(endpoint, api, dry_run=True)
    assert ask("http://example.invalid", dry_run=True, allow_http=True).asked == 60
    with serving(labelled) as (proxy, proxied), serving(labelled) as (url, _):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert (ask(url).failures, proxied) == ({}, [])
    monkeypatch.delenv("OUTGROW_API_KEY")
    assert ask("http://example.invalid", dry_run=True).asked == 60
    with pytest.raises(outgrow.InputError, match="--allow-http"):
        ask("http://example.invalid/?code=s3cret-code", dry_run=True)


def test_a_journal_of_format_1_opens_whole_and_grows_as_format_2(tmp_path):
    def stored():
        with closing(sqlite3.connect(journal)) as database:
            return [database.execute(query).fetchall() for query in ("PRAGMA user_version", "SELECT * FROM images")]

    journal = tmp_path / "journal"
    shutil.copy(FORMAT_1, journal)
    images = [np.full((4, 4, 3), shade, np.uint8) for shade in (0, 255, 9)]
    _, before = stored()
    result = outgrow.query(images[:2], "huggingface", "http://127.0.0.1:47001/model", journal=journal, dry_run=True)
    assert (result.known, result.asked, stored()) == (2, 0, [[(1,)], before])
    for function in (lambda _: {"new": 0.5}, pytest.fail):
        result = outgrow.query(images, function, "shade", journal=journal)
        assert result.answers[["label", "score"]].to_numpy().tolist() == [["dark", 0.75], ["light", 0.75], ["new", 0.5]]
    assert stored() == [[(2,)], before]


@pytest.mark.parametrize(
    ("api", "settings", "key"),
    [
        ("http", {"answer": "tags[0]", "template": {"file": "f"}}, "1353f32363ed3f9552402cce79065e29"),
        ("oip", {"scale": "0-1", "output": "y"}, "421a444a9d894698156bd4a265ec961c"),
        ("tf-serving", {"output": "y", "signature": "s"}, "a84b65d6bf97fd1c07370e32706a313d"),
        ("openai", {"model": "m"}, "2ffc40f9862898c4b6210cbd3ce9b61e"),
        ("roboflow", {}, "94446129dfc246f990a896d561b6bfd9"),
        ("rekognition", {"region": "eu-west-1"}, "b170f02251660d41e046a8254d8b0527"),
    ],
)
def test_format_1_answers_are_found_under_the_keys_that_release_0_3_gave_them(tmp_path, api, settings, key):
    journal = tmp_path / "journal"
    shutil.copy(FORMAT_1, journal)
    with closing(sqlite3.connect(journal)) as database, database:
        database.execute("UPDATE images SET endpoint = ? WHERE answer LIKE '%grey%'", [key])
    images = [np.full((4, 4, 3), shade, np.uint8) for shade in (0, 255)]
    endpoint = f"http://127.0.0.1:47001/v{2 if api == 'oip' else 1}/models/m"
    result = outgrow.query(images, api, endpoint, classes=["a", "b"], journal=journal, dry_run=True, **settings)
    assert (result.known, result.asked) == (2, 0)


def test_the_journal_uses_no_name_that_needs_sqlite_3_33(ask, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(statements.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    ask("mine", lambda _: "cat")
    assert {"sqlite_master"} == set(re.findall(r"sqlite_\w+", " ".join(statements)))
