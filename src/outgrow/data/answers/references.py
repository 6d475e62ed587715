"""Matches the way that a file refers to images with the images themselves."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import unquote

import pandas as pd

from outgrow.data.answers.other_folders import Parts, are_of_one_series, own_prefixes
from outgrow.data.tables.columns import is_file_name
from outgrow.errors import InputError, quote_first


def match_references(
    first_rows: Mapping[str, int], names: Sequence[str], source: str, folder: object = None
) -> dict[str, str]:
    """The name that each reference means. References to images that are not here are left out.

    A reference and a name match when one path is the tail of the other, so that `mug/1.jpg` never finds `pen/1.jpg`.
    The longest such tail wins. `folder` is where the images are.
    """
    # Cells lose their outer spaces, so `a.jpg` is ambiguous where ` a.jpg` is an image too.
    present = set(names) - {name.strip() for name in names if name != name.strip()}
    matches = {reference: reference for reference in first_rows if reference in present}
    if len(matches) == len(first_rows):
        return matches

    found: dict[str, str] = {}
    for split in (_parts, _parts_in_any_case):
        missing = [reference for reference in first_rows if reference not in matches and reference not in found]
        index = _Index(names if missing else [], split)
        for reference in missing:
            if hits := index.find(split(reference)):
                found[reference] = _only(hits, reference, first_rows[reference], source)

    prefixes = {reference: _parts(reference)[: -len(_parts(name))] for reference, name in found.items()}
    examples = {prefix: found[reference] for reference, prefix in prefixes.items() if prefix}
    own = own_prefixes(examples, folder, _folder_parts(folder))
    longer: dict[str, str] = {}
    for reference, name in found.items():
        if not prefixes[reference]:
            matches[reference] = name
        elif prefixes[reference] in own and name not in matches:  # `old/1.jpg` is not `1.jpg` if the file has both
            other = longer.setdefault(name, reference)
            if _parts_in_any_case(other)[:-1] != _parts_in_any_case(reference)[:-1] and not _is_end(other, reference):
                raise InputError(
                    f"{source}, rows {first_rows[other]} and {first_rows[reference]}: conflicting paths for {name!r}. "
                    f"{other!r} and {reference!r} may be different images. Keep the rows of one folder, or give the "
                    "folder that holds both."
                )
            matches[reference] = name
    return matches


def with_folders(names: pd.Series, parents: pd.Series, folder: object) -> pd.Series:
    """Joins a column of folders to one of file names, where the names alone could mean another folder's images."""
    distinct = set(parents) - {""}
    if any(map(is_file_name, distinct)) or any(len(_parts(name)) > 1 for name in names.head(100)):
        return names
    paths = (parents + "/" + names).where((parents != "") & (names != ""), names)
    own = "".join(_folder_parts(folder)[-1:])
    is_among_its_like = own and any(are_of_one_series(own, "".join(_parts(parent)[-1:])) for parent in distinct)
    return paths if is_among_its_like or paths.nunique() > names.nunique() else names


def _folder_parts(folder: object) -> Parts:
    """An archive is usually named after the folder that it was made from."""
    return _parts(re.sub(r"(?i)\.(zip|tgz|tar(\.\w+)?)$", "", str(folder or "")))


def _is_end(first: str, second: str) -> bool:
    shorter, longer = sorted((_parts(first), _parts(second)), key=len)
    return longer[-len(shorter) :] == shorter


class _Index:
    """The images by their whole paths and by each tail of them, with and without the file's ending."""

    def __init__(self, names: Sequence[str], split: Callable[[str], Parts]) -> None:
        self.whole: dict[Parts, list[str]] = defaultdict(list)
        self.tails: dict[Parts, list[str]] = defaultdict(list)
        for name in names:
            *folders, file = split(name) or ("",)
            for parts in {(*folders, file), (*folders, file.rpartition(".")[0] or file)}:
                self.whole[parts].append(name)
                for start in range(1, len(parts)):
                    self.tails[parts[start:]].append(name)
            if uploaded := re.fullmatch(r"[0-9a-f]{8}-(.+\.\w+)", file):  # as Label Studio stores an upload
                self.tails[(uploaded[1],)].append(name)

    def find(self, parts: Parts) -> list[str]:
        if hits := self.whole.get(parts) or self.tails.get(parts):
            return hits
        for start in range(1, len(parts)):
            if parts[start:] in self.whole:
                return self.whole[parts[start:]]
        return []


def _parts(reference: str) -> Parts:
    if "://" in reference and (url := re.match(r"(?i)(?:https?|file)://[^/]*([^?#]*)", reference)):
        reference = unquote(url[1])
    parts = unicodedata.normalize("NFC", reference).strip(' "').replace("\\", "/").split("/")
    return tuple([part for part in parts if part not in ("", ".")])


def _parts_in_any_case(reference: str) -> Parts:
    return _parts(reference.casefold())


def _only(candidates: list[str], reference: str, row: int, source: str) -> str:
    if len(candidates) > 1:
        raise InputError(
            f"{source}, row {row}: {reference!r} is ambiguous. It could be {quote_first(candidates)}. "
            "Give each image's path relative to the image folder."
        )
    return candidates[0]
