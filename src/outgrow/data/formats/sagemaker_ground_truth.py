"""A SageMaker Ground Truth manifest, which Rekognition Custom Labels also uses for its datasets.

Each labelling job adds two fields to an image's record: one under a name that the user chose, and `NAME-metadata`.
"""

import json
from typing import Any

from outgrow.data.formats.authors import choose_by_author
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.first_lines import first_record
from outgrow.data.formats.rivals import FieldPaths
from outgrow.data.formats.scored_labels import one_box
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

_CLASS = "groundtruth/image-classification"
_TAGS = "groundtruth/image-classification-multilabel"
_BOXES = "groundtruth/object-detection"

type Jobs = dict[str, dict[str, Any]]  # each job's metadata, by the name of its field


def read(document: Document, by_person: bool) -> Findings | None:
    if "source-ref" not in first_record(document) or not any(map(_jobs, document.json_lines.values())):
        return None
    from_model: list[Finding] = []
    from_people: list[Finding] = []
    unlabelled: list[Finding] = []
    fields: dict[str, None] = {}
    for row, record in document.json_lines.items():
        image, jobs = record["source-ref"], _jobs(record)
        by_people = {name: job for name, job in jobs.items() if str(job.get("human-annotated")).lower() != "no"}
        by_model = {name: job for name, job in jobs.items() if name not in by_people}
        is_model_wanted = bool(by_model) and not (by_person and by_people)
        chosen = _without_rivals(document, row, by_model if is_model_wanted else by_people, by_person)
        fields |= dict.fromkeys(chosen)
        # Ground Truth gives the confidence 0 where it has none, as for a label from a single worker.
        findings = [
            one_box(row, image, label, score or None)
            for name, job in chosen.items()
            for label, score in _labels(record.get(name), job)
        ]
        (from_model if is_model_wanted else from_people).extend(findings)
        if not findings:
            unlabelled.append(Finding(row, image))
    found = choose_by_author(document, by_person, from_model, from_people, '"human-annotated": "yes"')
    return Findings("a SageMaker Ground Truth manifest", quote_first(fields, 3), found + unlabelled, "probability")


def _jobs(record: Any) -> Jobs:
    """Those that gave classes and did not fail."""
    return {
        key.removesuffix("-metadata"): job
        for key, job in record.items()
        if key.endswith("-metadata")
        and isinstance(job, dict)
        and job.get("type") in (_CLASS, _TAGS, _BOXES)
        and not job.get("failure-reason")
    }


def _without_rivals(document: Document, row: int, jobs: Jobs, by_person: bool) -> Jobs:
    if len(jobs) < 2:
        return jobs
    if adjusted := [name for name, job in jobs.items() if "adjustment-status" in job]:
        latest = max(adjusted, key=lambda name: jobs[name].get("creation-date", ""))
        return {latest: jobs[latest]}
    # Custom Labels gives each of an image's tags a field. They share a job's name, or are named after their classes.
    job_names = {job.get("job-name") or name for name, job in jobs.items()}
    if len(job_names) == 1 or all("class-name" in job and job["class-name"] in name for name, job in jobs.items()):
        return jobs

    remedies = []
    for name, job in jobs.items():
        if job["type"] == _CLASS and not by_person:  # --field describes only the black box's answers
            metadata = json.dumps(f"{name}-metadata")
            score = f"{metadata}.confidence" if job.get("confidence") else None
            options = FieldPaths('"source-ref"', f'{metadata}."class-name"', score).options()
            remedies.append(f"To take {name!r}, give {options}")
        else:
            remedies.append(f"To take {name!r}, give a copy without the other jobs' fields.")
    problem = f"{document}, row {row}: the image has labels from several jobs, {quote_first(jobs)}."
    raise InputError("\n".join([problem, *remedies]))


def _labels(value: Any, job: dict[str, Any]) -> list[tuple[Any, float | None]]:
    if job["type"] == _CLASS:
        return [(job["class-name"], job.get("confidence"))]
    names = job["class-map"]
    if job["type"] == _TAGS:
        return [(names[str(index)], job.get("confidence-map", {}).get(str(index))) for index in value]
    boxes = value["annotations"]
    details = job.get("objects") or [{}] * len(boxes)
    return [(names[str(box["class_id"])], each.get("confidence")) for box, each in zip(boxes, details, strict=True)]
