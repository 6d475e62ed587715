"""Label Studio's JSON, in which a task has a model's `predictions` apart from people's `annotations`."""

from collections.abc import Iterator
from typing import Any

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.label_studio import values
from outgrow.data.formats.rivals import FieldPaths, literal, refuse_rivals
from outgrow.data.tables.documents import Document
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError

type Record = dict[str, Any]


def read(document: Document, by_person: bool) -> Findings | None:
    tasks = document.json
    if not (isinstance(tasks, list) and any(map(_is_task, tasks))):
        return None
    image = values.image_key(tasks[0]["data"], document)
    is_predicted = not by_person and any(map(_predictions, tasks))
    entries = [_predictions(task) if is_predicted else _annotations(task) for task in tasks]
    control = _only_control(entries, is_predicted, f"data.{as_key(image)}", document, by_person)

    collector = Collector(document, by_person)
    for row, (task, its_entries) in enumerate(zip(tasks, entries, strict=True), 1):
        name = values.image_name(task["data"][image])
        marks = {field: task["data"].get(field) for field in (mark.IMAGE, mark.SHA256)}
        answers = [
            (label, result.get("score", entry.get("score")), values.area_of(result["value"]), _is_untouched(entry))
            for entry in its_entries
            for result in _results(entry)
            for label in values.labels_of(result["value"])
            if result["from_name"] == control
        ]
        if not answers:
            collector.add_no_answer(row, name, marks)
            collector.unchecked += by_person and bool(task.get("predictions"))
        for label, score, area, by_model in answers:
            box = collector.rank(score, area) if len(answers) > 1 else None
            collector.add(row, name, [label], [score], box=box, marks=marks, by_model=by_model)
    if control is None and not collector.unchecked:
        raise InputError(f"{document} has no choices or labelled regions. {values.CONFIRM}")
    whose = "predictions" if is_predicted else "annotations"
    return collector.findings("Label Studio tasks", f"{control} in the {whose}", values.CONFIRM)


def _is_task(task: Any) -> bool:
    if not (isinstance(task, dict) and isinstance(task.get("data"), dict)):
        return False
    lists = [task[name] for name in ("annotations", "completions", "predictions") if isinstance(task.get(name), list)]
    return len(lists) > 1 or any(isinstance(entry, dict) and "result" in entry for some in lists for entry in some)


def _predictions(task: Record) -> list[Record]:
    """An export may give only their numbers. Then an annotation still has the prediction that it started from."""
    whole = [entry for entry in task.get("predictions") or () if isinstance(entry, dict)]
    return whole or [entry["prediction"] for entry in task.get("annotations") or () if entry.get("prediction")][:1]


def _annotations(task: Record) -> list[Record]:
    """Not those that were skipped. One that is starred as the ground truth overrules the rest."""
    entries = task.get("annotations") or task.get("completions") or ()
    submitted = [entry for entry in entries if not (entry.get("was_cancelled") or entry.get("skipped"))]
    return [entry for entry in submitted if entry.get("ground_truth")] or submitted


def _is_untouched(annotation: Record) -> bool:
    """The action "Create Annotations From Predictions" makes annotations on which nobody has spent any time."""
    return annotation.get("parent_prediction") is not None and not annotation.get("lead_time")


def _results(entry: Record) -> Iterator[Record]:
    return (result for result in entry.get("result") or () if values.kind_of(result.get("value") or {}))


def _only_control(
    entries: list[list[Record]], is_predicted: bool, image: str, document: Document, by_person: bool
) -> str | None:
    """Models are rivals too, if two of them have labelled one task."""
    has_rival_models = is_predicted and any(len({one.get("model_version") for one in some}) > 1 for some in entries)
    examples: dict[tuple[str, Any], Record] = {}
    for some in entries:
        for entry in some:
            for result in _results(entry):
                examples.setdefault((result["from_name"], has_rival_models and entry.get("model_version")), result)

    readings = {}
    for (control, model), example in examples.items():
        if has_rival_models:
            name, where = f"{control} by {model}", f"predictions[?model_version=={literal(model)}]"
        else:
            name, where = control, "predictions[]" if is_predicted else "annotations[?!was_cancelled]"
        readings[name] = _reading(image, where, example, is_predicted)
    refuse_rivals(document, readings, by_person)
    return next((control for control, _ in examples), None)


def _reading(image: str, entries: str, example: Record, is_predicted: bool) -> FieldPaths:
    kind = values.kind_of(example["value"])
    results = f"({entries}.result[] || `[]`)[?from_name=={literal(example['from_name'])}]"
    label = f"value.{kind}[0]" + ("[-1]" if kind == "taxonomy" else "")
    if example.get("score") is not None:
        best = f"max_by({results}, &not_null(score, `0`))"
        return FieldPaths(image, f"{best}.{label}", f"{best}.score")
    return FieldPaths(image, f"{results} | [0].{label}", f"{entries} | [0].score" if is_predicted else None)
