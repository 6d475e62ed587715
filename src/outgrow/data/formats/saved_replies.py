"""Replies that do not name their image, in the ways that people save them along with its name."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

from outgrow.data.formats.rivals import FieldPaths
from outgrow.data.tables import columns
from outgrow.data.tables.documents import JSON, Document
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError, quote_first

type IsReply = Callable[[Any], bool]

_ERROR_KEYS = {"error", "Error", "errorMessage", "__type"}
_ENTRIES_TO_TRY = 10_000  # a camera trap can start with thousands of empty images


class Reply(NamedTuple):
    row: int
    image: str
    content: Any  # None if the call failed or gave nothing


def saved_replies(document: Document, is_reply: IsReply, answer_paths: Callable[[Any], tuple[str, str]]) -> list[Reply]:
    """From a folder with a file for each image, an object keyed by image, or records that each name an image.

    Empty if the document holds other things. `answer_paths` gives the JMESPaths of a reply's labels and scores.
    """
    if document.is_folder:
        files = {name: file for name, file in document.files.items() if file.suffix in JSON}
        if not _starts_with_reply((file.json for file in files.values()), is_reply):
            return []
        entries = [(image_of_file(name), file.json) for name, file in files.items()]
    elif isinstance(content := document.json, dict) and _starts_with_reply(content.values(), is_reply):
        if not _is_keyed_by_image(content, is_reply):
            return []
        entries = list(content.items())
    elif isinstance(content, list) and _starts_with_reply(content, is_reply, records_only=True):
        entries = _named_records(document, content, is_reply, answer_paths)
    elif is_reply(content) and not _image_keys(content[0] if isinstance(content, list) else content):
        raise unnamed_replies(document)
    else:
        return []

    replies = []
    for row, (image, entry) in enumerate(entries, 1):
        reply = _unwrap(entry, is_reply)
        if reply is None and not _is_empty_or_failed(entry):
            raise InputError(
                f"{document}: what is saved for {image!r} is not a reply like the others. Repair or delete it."
            )
        replies.append(Reply(row, image, reply))
    return replies


def image_of_file(name: str) -> str:
    """`a.jpg` for `a.jpg.json`, and `a` for `a.json.gz`."""
    return name.removesuffix(".gz").rpartition(".")[0]


def unnamed_replies(document: Document) -> InputError:
    return InputError(
        f"{document} does not say which image its results are for. Save each image's results in a file named after "
        f"it, such as IMG_1.jpg{document.suffix}, and give the folder of those files."
    )


def _starts_with_reply(entries: Iterable[Any], is_reply: IsReply, records_only: bool = False) -> bool:
    for entry in islice(entries, _ENTRIES_TO_TRY):
        if _unwrap(entry, is_reply) is not None:
            return isinstance(entry, dict) or not records_only
        if not _is_empty_or_failed(entry):
            return False
    return False


def _is_keyed_by_image(content: dict[str, Any], is_reply: IsReply) -> bool:
    """Rather than one record, or one list under a title. Names without an ending are taken if all have replies."""
    if any(map(columns.is_file_name, content)):
        return True
    return len(content) > 1 and all(_unwrap(each, is_reply) or _is_empty_or_failed(each) for each in content.values())


def _reply_key(entry: Any, is_reply: IsReply) -> str | None:
    if not isinstance(entry, dict):
        return None
    return next((key for key, value in entry.items() if is_reply(value) and not columns.is_file_name(key)), None)


def _unwrap(entry: Any, is_reply: IsReply) -> Any:
    if is_reply(entry):
        return entry
    key = _reply_key(entry, is_reply)
    return None if key is None else entry[key]


def _is_empty_or_failed(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return not entry
    parts = [entry, *(value for value in entry.values() if isinstance(value, dict | list | None))]
    return any(not part or (isinstance(part, dict) and not _ERROR_KEYS.isdisjoint(part)) for part in parts)


def _image_keys(record: dict[str, Any]) -> list[str]:
    texts = {key: value for key, value in record.items() if isinstance(value, str)}
    with_files = [key for key, value in texts.items() if columns.is_file_name(value)]
    return with_files or [key for key in texts if columns.plain(key) in columns.IMAGE]


def _named_records(
    document: Document, records: list[Any], is_reply: IsReply, answer_paths: Callable[[Any], tuple[str, str]]
) -> list[tuple[str, Any]]:
    first = next(record for record in records if _unwrap(record, is_reply) is not None)
    keys = _image_keys(first)
    if not keys:
        raise unnamed_replies(document)
    longest = max(keys, key=lambda key: len(first[key]))
    if not all(first[longest].endswith(first[key]) for key in keys):
        inside = "" if is_reply(first) else json.dumps(_reply_key(first, is_reply))
        label, score = (
            f"{inside}.{path}" if inside and not path.startswith("[") else inside + path
            for path in answer_paths(_unwrap(first, is_reply))
        )
        raise InputError(
            f"{document}: {quote_first(keys)} could each name the image. "
            f"To take {keys[0]!r}, give {FieldPaths(as_key(keys[0]), label, score).options()}"
        )
    return [(record[longest], record) for record in records]
