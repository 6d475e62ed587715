"""Errors that a service reports inside a reply whose status says that all is well."""

import json
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from outgrow.blackbox.failures import Failure, Rejected, Throttled, Unusable
from outgrow.data.answers.classes import by_name
from outgrow.data.tables.columns import plain

_ERROR_FIELD = re.compile(r"(has|is)?(err|error|errors|exception)(no|code|msg|message|type|description)?")
_STATUS_FIELDS = ("status", "statuscode", "code", "state", "type")
_TEXT_FIELDS = ("message", "msg", "detail", "reason", "description", "text")
_NO_ERROR = ("", "0", "none", "null", "false", "ok", "success", "noerror")
_FAILING_STATUS = re.compile(r"error|40[0-4]|429|50[0234]")
_SUCCESS_STATUS = re.compile(r"|0|1|20+|204|10+|true|ok|succe\w+|done|complete\w*|finished|empty|no\w*|zero\w*")
_TOO_FAST = r"\b429\b|rate.?limit|too many requests|throttl|slow down"
_TEMPORARY = (
    r"\b50[0234]\b|time[d ]*out|unavailable|overload|try again|internal (server )?error|is (currently )?loading"
)
# Labels can hold words such as "limit" and "forbidden", so those count only in a phrase, or alone.
_ERROR_TEXT = re.compile(
    r"(?i)\bquota\b|rate.?limit|too many requests|(usage|request|daily|monthly) limit|try again|timed out"
    r"|(invalid|missing|expired) (api.?)?(key|token)|(internal|server) error|service unavailable|bad gateway"
    r"|insufficient (credit|fund|balance)|^error\b[: ]|^(error|unauthori[sz]ed|forbidden|access denied)\W*$"
)


def reported_error(reply: Any, classes: Sequence[str] | None, has_labels: bool) -> Failure | None:
    """The error that a reply, or an object inside it, reports.

    A reply with labels is an error only if it says so explicitly. A reply without labels is also an error if its
    status is not a known word for success, or its message reads like an error.
    """
    if isinstance(reply, list) and len(reply) == 1:
        reply = reply[0]
    if not isinstance(reply, Mapping) or _are_scores_by_label(reply, classes):
        return None
    fields = {str(name): value for name, value in reply.items() if not _names_a_class(value, classes)}
    errors = {name: value for name, value in fields.items() if _reports_error(plain(name), value, has_labels)}
    only_says_not_ok = fields.keys() == {"ok"} and fields["ok"] is False
    if not errors and not only_says_not_ok:
        return None
    messages = {name: value for name, value in fields.items() if plain(name) in _TEXT_FIELDS}
    return as_failure((messages | errors) or fields)


def error_as_label(label: str, classes: Sequence[str] | None) -> Failure | None:
    """For services that put a text such as "Quota exceeded" where the label should be."""
    if _ERROR_TEXT.search(label) and not _names_a_class(label, classes):
        return as_failure(label)
    return None


def as_failure(error: Any) -> Failure:
    text = json.dumps(error, ensure_ascii=False, default=str)
    reason = f"the reply is an error: {text}"
    if re.search(_TOO_FAST, text, re.IGNORECASE):
        return Throttled(reason)
    if re.search(_TEMPORARY, text, re.IGNORECASE):
        return Unusable(reason)
    return Rejected(reason)


def _names_a_class(value: Any, classes: Sequence[str] | None) -> bool:
    return isinstance(value, str) and value.casefold() in map(str.casefold, classes or [])


def _are_scores_by_label(reply: Mapping[Any, Any], classes: Sequence[str] | None) -> bool:
    """Whether the fields are classes with their scores. A class called `error` is then no sign of an error."""
    scores = list(reply.values())
    if not all(isinstance(score, Real) and not isinstance(score, bool) and float(score) <= 100 for score in scores):
        return False
    if len(scores) > 1 and (all(score % 1 or score <= 1 for score in scores) or abs(sum(scores) - 100) <= 3):
        return True
    return len(by_name(map(str, reply), classes or [])) == len(reply)


def _reports_error(name: str, value: Any, has_labels: bool) -> bool:
    if _ERROR_FIELD.fullmatch(name):
        parts = value.values() if isinstance(value, Mapping) else [value]
        return any(part not in (None, 0, [], {}) and plain(str(part)) not in _NO_ERROR for part in parts)
    if name == "success" or (name == "ok" and not has_labels):
        return str(value).lower() in ("false", "0")
    if name == "status" and isinstance(value, Mapping):
        return any(_reports_error(plain(str(inner)), part, has_labels) for inner, part in value.items())
    if name in _STATUS_FIELDS and isinstance(value, str | int):
        status = plain(str(value))
        is_doubtful = not has_labels and name != "type" and not _SUCCESS_STATUS.fullmatch(status)
        return is_doubtful or bool(_FAILING_STATUS.fullmatch(status))
    return not has_labels and name in _TEXT_FIELDS and isinstance(value, str) and bool(_ERROR_TEXT.search(value))
