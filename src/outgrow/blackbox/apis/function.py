"""Any Python callable, from a PIL image to an answer."""

import re
from collections.abc import Callable
from typing import Any

from PIL import Image
from pydantic.dataclasses import dataclass

from outgrow.blackbox.failures import Failure, Rejected, Throttled, Unavailable
from outgrow.blackbox.keys import HIDDEN
from outgrow.blackbox.replies import read_reply
from outgrow.blackbox.service import Answer, Service
from outgrow.data.images.pictures import Picture

FULL_SIZE = 10**6  # a side longer than any image's, so that none is decoded at a reduced size

# The connection errors of Python, httpx, requests, urllib3, aiohttp, openai and botocore share no class. These are
# the names of their base classes, so that none of those libraries has to be imported.
CONNECTION_ERRORS = {
    *("ConnectionError", "TimeoutError", "URLError", "IncompleteRead", "SSLEOFError"),
    *("TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"),
    *("Timeout", "ChunkedEncodingError", "ProtocolError", "MaxRetryError"),
    *("ClientConnectionError", "ClientPayloadError", "APIConnectionError", "HTTPClientError"),
}


@dataclass(kw_only=True)
class Function(Service):
    function: Callable[..., Any]

    @property
    def address(self) -> str:
        return self.endpoint or "the callable"

    def identity(self) -> object:
        return self.endpoint

    def prepare(self, picture: Picture) -> Image.Image:
        return picture.decode(FULL_SIZE)

    def ask(self, images: list[Image.Image]) -> Any:
        try:
            return self.function(images[0])
        except Exception as error:
            raise _kind_of(error)(f"{type(error).__name__}: {error}") from error

    def split(self, reply: Any, count: int) -> list[Any]:
        """Python's values need not be JSON, so the journal gets their labels and scores."""
        entries = read_reply(reply).entries
        if failure := self.error_in(reply, [label for label, _ in entries]):
            raise failure
        return [{"entries": entries}]

    def read(self, reply: Any) -> Answer:
        return Answer.of(reply["entries"])

    def redact(self, text: str) -> str:
        """An HTTP library's error quotes the URL, and we cannot know which of its parameters is a key."""
        return re.sub(r"([?&][\w.-]+=)[^&\s'\"]+", rf"\1{HIDDEN}", text)


def _kind_of(error: Exception) -> type[Failure]:
    status = _http_status(error)
    if status == 429:
        return Throttled
    if status in (408, 500, 502, 503, 504):
        return Unavailable
    if not status and any(kind.__name__ in CONNECTION_ERRORS for kind in type(error).__mro__):
        return Unavailable
    return Rejected


def _http_status(error: Exception) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int):
                return status
    return None
