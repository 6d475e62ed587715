"""A Camtrap DP package. Its observations refer to images by an identifier, which its media table resolves."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import Any

import pandas as pd

from outgrow.data.formats.authors import choose_by_author
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.scored_labels import one_box
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

_MARKS = ("observationID", "observationType")
_NO_RESULT = ("", "unknown", "unclassified")


def read(document: Document, by_person: bool) -> Findings | None:
    file = _find_observations(document)
    if file is None or (observations := table_with(file, *_MARKS)) is None:
        return None
    if "filePath" in observations or "fileName" in observations:
        return None  # someone has joined the two tables into one of their own
    media = _Media(file, _resource(file, "media"))

    # Before version 1.0, the probability had another heading.
    heading = "classificationConfidence" if "classificationConfidence" in observations else "classificationProbability"
    rows = zip(
        observations.index,
        media.images_of(observations),
        texts(observations, "observationType"),
        texts(observations, "scientificName"),
        numbers(observations, heading),
        texts(observations, "classificationMethod"),
        strict=True,
    )
    from_model, from_people = _Observed(), _Observed()
    for row, (images, is_of_event), kind, species, score, method in rows:
        label = species if kind == "animal" and species else kind
        for image in images:
            finding = Finding(row, image) if kind in _NO_RESULT else one_box(row, image, label, score)
            if method != "human":
                from_model.add(finding, is_of_event)
            if method != "machine":
                from_people.add(finding, is_of_event)
    mark = "classificationMethod set to human"
    found = choose_by_author(file, by_person, from_model.findings(), from_people.findings(), mark)
    return Findings("a Camtrap DP package", f"scientificName or observationType, {heading}", found, "probability")


class _Observed:
    """What was seen in an event counts for those of its images that have no observation of their own."""

    def __init__(self) -> None:
        self.of_images: list[Finding] = []
        self.of_events: list[Finding] = []

    def add(self, finding: Finding, is_of_event: bool) -> None:
        (self.of_events if is_of_event else self.of_images).append(finding)

    def findings(self) -> list[Finding]:
        answered = {finding.image for finding in self.of_images if finding.labels}
        return self.of_images + [finding for finding in self.of_events if finding.image not in answered]


def _find_observations(document: Document) -> Document | None:
    if not document.is_folder:
        return _resource(document, "observations") if _declared(document, "observations") else document
    for name in ("datapackage.json", "observations.csv"):
        files = [file for file in document.files.values() if file.name == name]
        packages = [file for file in files if _declared(file, "observations") or table_with(file, *_MARKS) is not None]
        if len(packages) > 1:
            raise InputError(f"{document} holds several Camtrap DP packages: {quote_first(packages)}. Give one.")
        if packages:
            return _find_observations(packages[0])
    return None


def _declared(descriptor: Document | None, name: str) -> Any:
    """The path that a package's descriptor gives for one of its tables."""
    match descriptor and descriptor.json:
        case {"resources": list(resources)}:
            named = (each for each in resources if isinstance(each, dict) and each.get("name") == name)
            return next(named, {}).get("path")
    return None


def _resource(neighbour: Document, name: str) -> Document:
    descriptor = neighbour if _declared(neighbour, name) else neighbour.beside("datapackage.json")
    path = _declared(descriptor, name) or f"{name}.csv"
    is_local = isinstance(path, str) and not re.search(r"^/|:|\.\.", path)  # the standard allows no other local paths
    if file := (neighbour.beside(path) if is_local else None) or neighbour.beside(f"{name}.csv"):
        return file
    raise InputError(
        f"{neighbour} is part of a Camtrap DP package, whose {name} table is missing. Put it beside that file, as "
        f"{name}.csv."
    )


class _Media:
    def __init__(self, observations: Document, file: Document) -> None:
        table = table_with(file, "mediaID", "filePath")
        if table is None:
            raise InputError(f"{file} needs the columns mediaID and filePath. Export the package again.")
        self.observations, self.file, self.table = observations, file, table
        self.deployments = texts(table, "deploymentID")
        names = list(map(_file_name, texts(table, "filePath"), texts(table, "fileName"), strict=True))
        uses = Counter(names)  # each camera numbers its files from the start
        self.images = [
            f"{deployment}/{name}" if uses[name] > 1 else name
            for deployment, name in zip(self.deployments, names, strict=True)
        ]

    def images_of(self, observations: pd.DataFrame) -> Iterator[tuple[list[str], bool]]:
        """For each observation, its images, and whether it is of a whole event."""
        by_identifier = dict(zip(texts(self.table, "mediaID"), self.images, strict=True))
        event_heading = "sequenceID" if "sequenceID" in observations else "eventID"
        by_event = defaultdict(list)
        for event, image in zip(texts(self.table, event_heading), self.images, strict=True):
            by_event[event].append(image)

        headings = ("mediaID", "observationLevel", event_heading, "deploymentID", "eventStart", "eventEnd")
        cells = zip(observations.index, *(texts(observations, heading) for heading in headings), strict=True)
        for row, identifier, level, event, deployment, start, end in cells:
            if identifier and level != "event":
                if identifier not in by_identifier:
                    raise InputError(
                        f"{self.observations}, row {row}: the mediaID {identifier!r} is not in {self.file}. "
                        "Give both tables from one export, or delete the row."
                    )
                yield [by_identifier[identifier]], False
            elif event and event in by_event:
                yield by_event[event], True
            else:
                yield self._taken_between(deployment, start, end) if start and end else [], True

    def _taken_between(self, deployment: str, start: str, end: str) -> list[str]:
        timeline = self._timelines.get(deployment, [])
        first = bisect_left(timeline, _seconds(start), key=itemgetter(0))
        last = bisect_right(timeline, _seconds(end), key=itemgetter(0))
        return [image for _, image in timeline[first:last]]

    @cached_property
    def _timelines(self) -> dict[str, list[tuple[float, str]]]:
        timelines = defaultdict(list)
        for deployment, time, image in zip(self.deployments, texts(self.table, "timestamp"), self.images, strict=True):
            if time:
                timelines[deployment].append((_seconds(time), image))
        return {deployment: sorted(timeline) for deployment, timeline in timelines.items()}


def _file_name(path: str, name: str) -> str:
    """An address often ends in an identifier, where the user's own copy has the camera's name for the file."""
    return name if name and (not path or ("://" in path and not path.endswith(f"/{name}"))) else path


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
