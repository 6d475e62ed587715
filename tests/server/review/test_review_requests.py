"""What the review's server does with the page's requests, without a browser."""

import re
import signal
import subprocess
import sys

import httpx
import pandas as pd
import pytest

import outgrow
from outgrow.data.labels import now
from outgrow.server.review.command import _listen_as_usual
from outgrow.server.review.served_run import ServedRun
from outgrow.workflows import report as report_workflow

from helpers import wait_until
from reviewing import BLUE, GREEN, RED, answers_in, true_class

pytestmark = pytest.mark.slow


class Tab:
    def __init__(self, url, run):
        self.client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        self.client.headers["Outgrow-Run"] = self.client.get("api/run").json()["run"]
        self.images = outgrow.load_run(run).evidence.reset_index(names="row").set_index("image")

    def call(self, path, body=None, **filters):
        reply = self.client.request("GET" if body is None else "POST", f"api/{path}", json=body, params=filters)
        return reply.raise_for_status().json()

    def entry(self, queue, labels, skip=False):
        answers = [
            {"row": int(self.images["row"][name]), "sha256": self.images["sha256"][name], "label": label}
            for name, label in labels.items()
        ]
        return {"queue": queue, "time": now(), "answers": answers, "skip": skip}

    def label(self, queue, labels):
        self.call("label", entry := self.entry(queue, labels))
        return entry

    def browse(self, **filters):
        return list(self.images.index[self.call("browse", **filters)])


@pytest.fixture
def tab(url, run):
    return Tab(url, run)


def test_the_page_serves_only_its_own_images_to_its_own_origin(run, url, tab, swatches):
    def status(path, method="GET", **options):
        return tab.client.request(method, path, **options).status_code

    digests, entry = list(tab.images["sha256"]), tab.entry("audit", {"red/0.png": RED})
    strangers = {"Host": "example.com"}, {"Origin": "http://example.com"}, {"Sec-Fetch-Site": "cross-site"}
    for headers in strangers:
        assert status(f"images/{digests[0]}", headers=headers) == status("report", headers=headers) == 403
        assert status("api/label", "POST", json=entry, headers=headers) == 403
    (swatches / "images" / tab.images.index[40]).write_text("something else")
    assert status(f"images/{digests[0]}") == 200
    for path in (f"images/{digests[40]}", f"images/{'0' * 64}", "images/0", "images/-1", "model.json", "report"):
        assert status(path) == 404
    assert status("api/label", "POST", json=entry, headers={"Outgrow-Run": "another"}) == 409
    assert status("api/label", "POST", json=entry | {"time": "soon"}) == 422
    assert status("api/cards", "POST", json=[60]) == status("api/browse?label=mauve") == 400
    refused = tab.call("label", tab.entry("audit", {"red/0.png": "mauve"}))["refused"]
    assert refused == {"the run no longer has that class": 1}
    assert not (run / "audit.csv").exists()
    assert {key for image in tab.call("queues/audit")["next"] for key in image} == {"row", "sha256", "choices"}


def test_an_entry_that_comes_late_or_twice_does_no_harm_and_undo_restores_after_a_restart(run, server, tab):
    late = tab.entry("improve", {"red/0.png": GREEN})
    first = tab.label("improve", {"red/0.png": RED, "red/3.png": RED})
    assert tab.call("label", late)["done"] == 0
    second = tab.label("improve", {"red/0.png": BLUE, "red/6.png": None})
    tab.call("label", second)
    assert answers_in(run / "labels.csv") == {"red/0.png": BLUE, "red/3.png": RED, "red/6.png": "no class"}

    server.stop()
    server.start(run)
    for path in ("undo", "label", "undo"):
        tab.call(path, second)
        assert answers_in(run / "labels.csv") == {"red/0.png": RED, "red/3.png": RED}
    outgrow.Review(run).label("improve", {"red/3.png": GREEN})
    tab.call("undo", first)
    assert answers_in(run / "labels.csv") == {"red/3.png": GREEN}


def test_confirming_what_a_page_last_showed_neither_replaces_a_label_nor_revives_an_undone_one(run, tab):
    def confirm(label, yours):
        entry = tab.entry("improve", {"red/0.png": label}) | {"confirm": True}
        entry["answers"][0]["yours"] = yours
        return tab.call("label", entry)["done"]

    given = tab.label("improve", {"red/0.png": BLUE})
    assert confirm(RED, yours=False) == 0 and answers_in(run / "labels.csv") == {"red/0.png": BLUE}
    tab.call("undo", given)
    assert confirm(BLUE, yours=True) == 0 and answers_in(run / "labels.csv") == {}
    assert confirm(GREEN, yours=False) == 1  # as if a refit had just changed the model's label


def test_a_skip_does_not_erase_an_edit_to_the_predictions(run, tab):
    table = pd.read_csv(run / "predictions.csv")
    table.loc[table["image"] == "blue/2.png", "label"] = RED
    table.to_csv(run / "predictions.csv", index=False)
    tab.call("label", tab.entry("improve", {"blue/2.png": None}, skip=True))
    assert tab.browse(show="yours", label=RED) == ["blue/2.png"]
    tab.call("refit", {})
    assert outgrow.load_run(run).given_labels.dropna().tolist() == [RED]


def test_relabelling_an_audited_image_changes_the_output_and_leaves_the_audit_as_it_was(run, tab):
    audited = outgrow.Review(run).next("audit", 25)
    tab.label("audit", {name: true_class(name) for name in audited})
    before, blind = outgrow.Review(run).findings(), (run / "audit.csv").read_text()
    assert set(tab.browse(show="audited")) == set(audited)

    tab.label("improve", dict.fromkeys(audited[:8], GREEN))
    tab.call("refit", {})
    review = outgrow.Review(run)
    assert (review.findings(), review.unused_labels(), (run / "audit.csv").read_text()) == (before, [], blind)
    output = review.run.predictions.set_index("image").loc[audited[:8]]
    assert (set(output["label"]), set(output["label_from"])) == ({GREEN}, {"checked"})


def test_browse_filters_as_the_output_does_and_follows_a_new_run_in_the_folder(run, make_run, tab, swatches):
    table = outgrow.load_run(run).predictions.set_index("image")
    assert tab.browse() == list(table.sort_values("confidence", kind="stable").index)
    assert set(tab.browse(show="changed")) == set(table.query("label != blackbox_label").index)
    assert set(tab.browse(show="unfamiliar")) == set(table.query("unfamiliar > 0.5").index)
    assert set(tab.browse(blackbox=BLUE)) == set(table.index[table["blackbox_label"] == BLUE])
    assert tab.browse(search="D/3", order="name") == [f"red/{n}.png" for n in (3, 30, 33, 36, 39)]
    assert tab.browse(search=".*") == []
    level = float(table["confidence"].quantile(0.1))
    outgrow.set_thresholds(run, unsure_below=level)
    assert set(tab.browse(show="unsure")) == set(table.index[table["confidence"] < level]) != set()

    entry, contents = tab.entry("improve", {"red/0.png": GREEN, "blue/2.png": RED}), tab.call("status")["contents"]
    (swatches / "images/blue/2.png").unlink()  # which moves the other's row
    make_run()
    assert tab.call("label", entry) == {"done": 1, "refused": {"the image is no longer in the run": 1}}
    assert (answers_in(run / "labels.csv"), tab.call("status")["contents"] != contents) == ({"red/0.png": GREEN}, True)


def test_no_label_or_refit_waits_for_the_report_which_is_never_missing_and_current_when_served(
    run, server, monkeypatch
):
    def write_report(folder, **options):
        written.append(folder)
        taught = outgrow.load_run(folder).taught.sum()
        assert (run / "report.html").exists()
        (run / "report.html").write_text(f"{len(answers_in(run / 'audit.csv'))} audited, {taught} taught")

    written = []
    monkeypatch.setattr(report_workflow, "report", write_report)
    monkeypatch.setattr("outgrow.server.review.report_updates.PAUSE_SECONDS", 600)
    (run / "report.html").write_text("as adapt wrote it")
    tab = Tab(server.start(run), run)
    assert tab.client.get("report").text == "as adapt wrote it"
    tab.label("audit", {"red/0.png": RED}), tab.label("improve", {"red/3.png": RED}), tab.call("refit", {})
    assert (run / "report.html").read_text() == "as adapt wrote it"
    assert tab.client.get("report").text == tab.client.get("report").text == "1 audited, 1 taught"
    assert len(written) == 1

    monkeypatch.setattr("outgrow.server.review.report_updates.PAUSE_SECONDS", 0)
    tab.label("audit", {"red/6.png": RED})
    wait_until(lambda: (run / "report.html").read_text() == "2 audited, 1 taught")


def test_the_command_takes_the_runs_usual_port_and_ends_with_a_current_report(make_run):
    run = make_run(report=True)
    with _listen_as_usual(ServedRun(run, None, "auto").identity) as listener:
        usual = listener.getsockname()[1]
    command = [sys.executable, "-m", "outgrow", "review", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            tab = Tab(url, run)
            tab.label("audit", {name: true_class(name) for name in tab.images.index})
        finally:
            process.send_signal(signal.SIGINT)
    assert (url, process.returncode) == (f"http://127.0.0.1:{usual}/", 0)
    assert "Measured better" in (run / "report.html").read_text()
