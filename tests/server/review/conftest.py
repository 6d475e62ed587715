"""A run with awkward names, and its review page on a server that a test can stop and start."""

import threading

import pandas as pd
import pytest
import uvicorn

from outgrow.server import listening
from outgrow.server.review.app import review_app
from outgrow.server.review.served_run import ServedRun

from helpers import wait_until
from reviewing import NAMES, ODD_FILE


@pytest.fixture
def make_run(adapt, swatches):
    (swatches / "images/red/9.png").rename(swatches / "images" / ODD_FILE)
    answers = pd.read_csv(swatches / "answers.csv").replace({"label": NAMES, "image": {"red/9.png": ODD_FILE}})
    return lambda name="run", **options: adapt(predictions=answers, out=swatches / name, **options).folder


@pytest.fixture
def run(make_run):
    return make_run()


class Server:
    """In this process, which is quicker to start and lets a test hold a refit up. It keeps its port."""

    def __init__(self):
        self.port, self.thread = 0, None

    def start(self, run):
        listener = listening.listen("127.0.0.1", self.port)
        self.port, self.url = listener.getsockname()[1], f"{listening.url_of(listener)}/"
        self.running = uvicorn.Server(uvicorn.Config(review_app(ServedRun(run, None, "auto")), log_level="warning"))
        self.thread = threading.Thread(target=self.running.run, args=[[listener]])
        self.thread.start()
        wait_until(lambda: self.running.started)
        return self.url

    def stop(self):
        if self.thread:
            self.running.should_exit = True
            self.thread.join()


@pytest.fixture
def server():
    yield (server := Server())
    server.stop()


@pytest.fixture
def url(server, run):
    return server.start(run)
