"""`review`: serves the page on which a person labels images."""

import os
import socket
import threading
import webbrowser

from outgrow import progress
from outgrow.errors import InputError
from outgrow.server import listening
from outgrow.server.review.app import review_app
from outgrow.server.review.served_run import ServedRun
from outgrow.workflows.shared.run import RunLike

USUAL_PORTS = range(20_000, 30_000)  # below those that systems hand out by themselves


def review(
    run: RunLike,
    *,
    images: str | os.PathLike[str] | None = None,
    port: int = 0,
    browser: bool = True,
    device: str = "auto",
) -> None:
    """Serve the review page on loopback until interrupted. Port 0 is the run's usual one, or else any free one."""
    served = ServedRun(run, images, device)
    for note in served.review.unused_labels():
        progress.message(note)
    listener = listening.listen("127.0.0.1", port) if port else _listen_as_usual(served.identity)
    saved = f"each label is saved at once, in {served.review.folder}"
    print(f"Review at {listening.url_of(listener)}/ (Ctrl-C to stop; {saved})", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=[listening.url_of(listener)], daemon=True).start()
    listening.run(review_app(served), listener)


def _listen_as_usual(identity: str) -> socket.socket:
    """A browser keeps unsaved labels by port, so a run has to come back on the same one to receive them."""
    try:
        return listening.listen("127.0.0.1", USUAL_PORTS[int(identity, 16) % len(USUAL_PORTS)])
    except InputError:
        return listening.listen("127.0.0.1", 0)
