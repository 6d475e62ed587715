"""Any HTTP service: a template makes the request, and a JMESPath expression finds the answer in the reply."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Literal

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import BaseModel, Field, PositiveInt, ValidationError
from pydantic.dataclasses import dataclass

from outgrow.blackbox.failures import Failure, Rejected
from outgrow.blackbox.http import HttpService
from outgrow.blackbox.keys import looks_secret
from outgrow.blackbox.replies import read_reply
from outgrow.blackbox.reply_errors import as_failure
from outgrow.blackbox.service import Answer
from outgrow.blackbox.upload import Limits, Upload, prepare_upload
from outgrow.data.images.pictures import Picture
from outgrow.data.tables.documents import read_text

# Such as `[class_id, score]`, whose two numbers are not two classes' scores.
_LABEL_AND_SCORE = re.compile(r"(?i)\[[^,\[\]]*(id|index|idx|class|label|name)\"?\s*,[^,\[\]]+\]\s*$")
_NULL_MARK = "\ue000"  # a private character, which no reply holds


class Request(BaseModel, extra="forbid"):
    """With neither `json` nor `file`, the body is the image itself."""

    method: Literal["POST", "PUT"] = "POST"
    headers: dict[str, str] = {}
    body: Any = Field(None, alias="json")
    file: str | None = None  # the form field that holds the image
    form: dict[str, str] = {}


@dataclass(kw_only=True)
class Template(HttpService):
    answer: str = "@"
    version: str | None = None
    error: str | None = None  # where the reply tells of an error, in place of the usual fields
    template: Path | dict[str, Any] | None = None
    max_bytes: PositiveInt = Limits.size

    READING_SETTINGS: ClassVar[tuple[str, ...]] = ("answer", "version", "error")

    def __post_init__(self) -> None:
        try:
            self._answer = jmespath.compile(self.answer or "`null`")
            self._version = jmespath.compile(self.version or "`null`")
            self._error = jmespath.compile(self.error or "`null`")
        except JMESPathError as error:
            raise ValueError(f"The answer, version and error settings must be JMESPath expressions. {error}") from None
        try:
            if isinstance(self.template, Path):
                self._request = Request.model_validate_json(read_text(self.template))
            else:
                self._request = Request(**(self.template or {}))
        except ValidationError as error:
            problem = error.errors()[0]
            source = self.template if isinstance(self.template, Path) else "The template"
            place = ".".join(map(str, problem["loc"])) or "its top level"
            raise ValueError(
                f"{source} is wrong at {place}: {problem['msg']}. "
                "A template is a JSON object with any of the fields method, headers, json, file and form."
            ) from None
        if self._request.body is not None and not re.search(r"\{(base64|data_url)\}", str(self._request.body)):
            raise ValueError("The template's json has no place for the image. Write {base64} or {data_url} in it.")
        super().__post_init__()

    def written_values(self) -> list[tuple[str, str]]:
        request = self._request
        # The last word, as in `Bearer KEY`.
        headers = [(name, value.split()[-1]) for name, value in request.headers.items() if value.strip()]
        fields = [field for field in _texts([request.form, request.body]) if looks_secret(*field)]
        return [*super().written_values(), *headers, *fields]

    def identity(self) -> object:
        return self.endpoint, self._request.model_dump(exclude_defaults=True)

    def format_1_identity(self) -> object:
        return self.endpoint, self.answer, self._request.model_dump(exclude_defaults=True)

    def credentials(self) -> dict[str, str]:
        placed = "{key}" in f"{self._request!r} {list(self.url.params.values())}"
        return {} if placed else super().credentials()

    def prepare(self, picture: Picture) -> Upload:
        return prepare_upload(picture, Limits(self.max_bytes))

    def ask(self, images: list[Upload]) -> Any:
        (image,) = images
        request = self._request
        headers = self._fill(request.headers, image)
        body: dict[str, Any]
        if request.file:
            name = f"image.{image.media_type.partition('/')[2]}"
            body = {
                "files": {request.file: (name, image.content, image.media_type)},
                "data": self._fill(request.form, image),
            }
        elif request.body is not None:
            body = {"json": self._fill(request.body, image)}
        else:
            body = {"content": image.content}
            if "content-type" not in map(str.lower, headers):
                headers["Content-Type"] = image.media_type
        return self.send(request.method, headers=headers, **body)

    def error_in(self, reply: Any, labels: Sequence[str | None] = ()) -> Failure | None:
        if self.error:
            with suppress(JMESPathError):
                found = self._error.search(reply)
                return as_failure(found) if found else None
        for part in [reply, *self._intermediate_results(reply)]:
            failure = super().error_in(part, labels)
            if type(failure) is Rejected:
                return Rejected(f"{failure} (if that is no error, say where errors are with --set error=EXPRESSION)")
            if failure:
                return failure
        return None

    def read(self, reply: Any) -> Answer:
        found = self._answer.search(reply)
        version = self._version.search(reply)
        is_pair = isinstance(found, list) and len(found) == 2 and _LABEL_AND_SCORE.search(self.answer)
        if is_pair and not isinstance(found[0], list):
            found = None if found[0] is None else tuple(found)
        if found in (None, []) and not self._reports_no_label(reply, found):
            raise ValueError(f"answer={self.answer} finds nothing in it")
        return read_reply(found, version)

    def _reports_no_label(self, reply: Any, found: list[Any] | None) -> bool:
        """Whether the expression met a null or an empty list, as opposed to naming a field that is not there."""
        if "[?" in self.answer and found == []:  # a filter may let nothing through
            return True
        parts = self._intermediate_results(_with_nulls_marked(reply))
        return any(part == _NULL_MARK or (isinstance(part, list) and part[:1] == [_NULL_MARK]) for part in parts)

    def _intermediate_results(self, reply: Any) -> Iterator[Any]:
        """What each step of the expression finds."""
        for end in re.finditer(r"[.\[|]|$", self.answer):
            with suppress(JMESPathError):
                yield jmespath.search(self.answer[: end.start()] or "@", reply)

    def version_location(self) -> str:
        return self.version or ""

    def score_name(self) -> str:
        return self.answer

    def _fill(self, value: Any, image: Upload) -> Any:
        """Fills in parsed values, so that nothing needs escaping."""
        if isinstance(value, dict):
            return {name: self._fill(item, image) for name, item in value.items()}
        if isinstance(value, list):
            return [self._fill(item, image) for item in value]
        if not isinstance(value, str):
            return value
        places = r"\{(key|base64|data_url|media_type)\}"
        return re.sub(places, lambda place: self.key if place[1] == "key" else getattr(image, place[1]), value)


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Every text in a JSON value, with the name of its field."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for field, item in value.items():
            yield from _texts(item, field)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name)


def _with_nulls_marked(value: Any) -> Any:
    """Replaces nulls and empty lists with a mark, since JMESPath also gives null for a field that is missing."""
    if isinstance(value, dict):
        return {name: _with_nulls_marked(item) for name, item in value.items()}
    if isinstance(value, list) and value:
        return [_with_nulls_marked(item) for item in value]
    return _NULL_MARK if value in (None, []) else value
