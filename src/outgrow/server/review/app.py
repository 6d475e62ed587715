"""The review page's routes, and what they refuse."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import Headers

from outgrow.data.images.decoding import UnreadableImage
from outgrow.errors import OutgrowError
from outgrow.runs.layout import REPORT
from outgrow.server import listening
from outgrow.server.review import entries, queues
from outgrow.server.review.catalogue import Filters
from outgrow.server.review.report_updates import ReportUpdates
from outgrow.server.review.served_run import ServedRun

IMAGE_SIDE, MAX_BODY = 1000, 4_000_000
PAGE_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The report is one file, with its styles, pictures and scripts inside it.
REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'none'"
)


def review_app(served: ServedRun) -> FastAPI:
    report_updates = ReportUpdates(served)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        report_updates.after_a_pause()
        yield
        await run_in_threadpool(report_updates.finish)

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.add_middleware(listening.RequestFilter, objection=_objection)

    @app.exception_handler(OSError)
    @app.exception_handler(OutgrowError)
    def explain(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    @app.get("/api/run")
    def describe() -> dict[str, Any]:
        served.follow_folder()
        return served.describe() | {"status": served.status()}

    app.include_router(_routes_of_one_run(served, report_updates), prefix="/api")

    @app.get("/images/{sha256}")
    def image(sha256: str, side: int = IMAGE_SIDE) -> Response:
        """By content, so that no other image can appear under this address. No request names a path."""
        row = served.catalogue.rows_by_digest.get(sha256)
        with suppress(UnreadableImage):
            if row is not None and (picture := served.review.run_images.get(row)):
                content = picture.preview(min(max(side, 16), IMAGE_SIDE), 90)
                headers = HEADERS | {"Cache-Control": "private, max-age=3600"}
                return Response(content, media_type="image/jpeg", headers=headers)
        raise HTTPException(404)

    @app.get("/report")
    def report() -> Response:
        path = served.review.folder / REPORT
        if not path.exists():
            return PlainTextResponse("This run has no report. To write one, use: outgrow report RUN", 404, HEADERS)
        served.review.update_report()
        headers = HEADERS | {"Content-Security-Policy": REPORT_POLICY}
        return Response(path.read_bytes(), media_type="text/html", headers=headers)

    @app.get("/{name:path}")
    def page(name: str) -> Response:
        if not (path := PAGE_FILES.get(name or "index.html")):
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=MEDIA_TYPES.get(path.suffix), headers=HEADERS)

    return app


def _routes_of_one_run(served: ServedRun, report_updates: ReportUpdates) -> APIRouter:
    """Each request names its run, since a tab may stay open while another run takes the port."""

    def check_run(outgrow_run: Annotated[str, Header()]) -> None:
        if outgrow_run != served.identity:
            raise HTTPException(409)
        served.follow_folder()

    routes, choosing = APIRouter(dependencies=[Depends(check_run)]), threading.Lock()

    @routes.get("/status")
    def status() -> dict[str, Any]:
        return served.status()

    @routes.get("/browse")
    def browse(filters: Annotated[Filters, Query()]) -> list[int]:
        return served.catalogue.select(filters)

    @routes.post("/cards")
    def cards(rows: list[int]) -> list[dict[str, Any]]:
        return served.catalogue.cards(rows)

    @routes.get("/queues/{queue}")
    def upcoming(queue: queues.Queue) -> dict[str, Any]:
        with choosing:
            state = queues.upcoming(served.review, queue)
        if queue == "improve":
            served.expect_refit()
        return state

    @routes.get("/figures")
    def figures() -> dict[str, Any]:
        return queues.figures(served.review)

    @routes.post("/label")
    def label(entry: entries.Entry) -> entries.Outcome:
        outcome = entries.save(served.review, served.catalogue, entry)
        if entry.queue == "improve":
            served.expect_refit()
        report_updates.after_a_pause()
        return outcome

    @routes.post("/undo")
    def undo(entry: entries.EntryName) -> entries.Outcome:
        outcome = entries.undo(served.review, entry)
        report_updates.after_a_pause()
        return outcome

    @routes.post("/refit")
    def refit() -> None:
        served.refit()
        report_updates.after_a_pause()

    return routes


def _objection(path: str, headers: Headers) -> tuple[int, str] | None:
    if int(headers.get("content-length", 0)) > MAX_BODY or "transfer-encoding" in headers:
        return 413, "The request is too large."
    return listening.from_elsewhere(headers)
