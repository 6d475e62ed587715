"""A run's summary in sentences, as the command prints it and a notebook shows it."""

from outgrow.errors import quote_first
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of


def overview(run: RunRecord, with_estimate: bool = True) -> list[str]:
    """The estimate for new images takes the corrected labels as true, so it misleads if they are known to be bad."""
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
    if with_estimate and (expected := run.summary.get("new_images")):
        lines.append(
            f"A rough estimate of accuracy on new images: {expected['model']:.0f}% for this run's model, and "
            f"{expected['blackbox']:.0f}% for the black box."
        )
    if unmatched := run.summary["unmatched_answers"]:
        absent = count_of(len(unmatched), "image")
        lines.append(f"Ignored the answers for {absent} not in the folder: {quote_first(unmatched, 3)}.")
    return lines


def why_trusted(run: RunRecord) -> str:
    """How far the run relied on the black box, and how far on zero-shot."""
    trust = run.summary["trust"]
    if distilled := run.summary.get("distilled"):
        return (
            f"This run is a smaller copy of another. It gave that run's label to {distilled['agreement']:.1f}% of the "
            f"{distilled['held_out']:,} images that it did not train on."
        )
    if not trust and run.summary["learned_from_teacher"]:
        return f"The method {run.method} does not report how far it relied on each."
    if not trust:
        return f"The method {run.method} learned from the black box alone."
    if not run.settings["teacher"]:
        return "This run had no vision-language model. Only similar images could overrule the black box."
    gap = trust["blackbox"] - trust["zero_shot"]
    if abs(gap) < 0.1:
        favourite = "the black box and zero-shot about equally"
    else:
        favourite = "the black box more than zero-shot" if gap > 0 else "zero-shot more than the black box"
    return (
        f"It trusted {favourite}: {trust['blackbox']:.2f} for the black box and {trust['zero_shot']:.2f} for "
        "zero-shot, where the more trusted of the two gets 1."
    )
