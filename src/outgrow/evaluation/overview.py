"""A run's summary in sentences, as the command prints it and a notebook shows it."""

from outgrow.errors import quote_first
from outgrow.evaluation.verdict import why_trusted
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of


def overview(run: RunRecord) -> list[str]:
    counts = run.summary["counts"]
    share = counts["changed"] / max(counts["answered"], 1)
    images = count_of(counts["images"], "image")
    lines = [
        f"Labelled {images} in {counts['classes']:,} classes, with the method {run.method}.",
        f"Changed {counts['changed']:,} of the black box's {count_of(counts['answered'], 'label')} ({share:.0%}).",
    ]
    if unanswered := counts["images"] - counts["answered"]:
        lines.append(f"Also labelled {count_of(unanswered, 'image')} that it gave no answer for.")
    if several := counts.get("several_answers"):
        lines.append(f"It gave {count_of(several, 'image')} several labels or boxes. The most confident was taken.")
    if run.summary["trust"] and run.settings["teacher"]:
        lines.append(f"{why_trusted(run)} Zero-shot is a vision-language model that reads the class names.")
    if expected := run.summary.get("new_images"):
        lines.append(
            f"A rough estimate of accuracy on new images: {expected['model']:.0f}% for this run's model, and "
            f"{expected['blackbox']:.0f}% for the black box."
        )
    if unmatched := run.summary["unmatched_answers"]:
        absent = count_of(len(unmatched), "image")
        lines.append(f"Ignored the answers for {absent} not in the folder: {quote_first(unmatched, 3)}.")
    return lines
