"""What a reader should know first about a run, in words: whom it trusted, and what gives cause for concern."""

import pandas as pd

from outgrow.errors import quote_first
from outgrow.evaluation.alarms.wording import alarms
from outgrow.evaluation.concern import Concern
from outgrow.runs.record import RunRecord

FEW_IMAGES_PER_CLASS = 5


def class_counts(run: RunRecord) -> pd.DataFrame:
    """By class: images `before` and `after`, and how many of the black box's it `lost`."""
    table = run.model_predictions
    lost = table["blackbox_label"][table["blackbox_label"] != table["label"]]
    counts = {"before": table["blackbox_label"], "after": table["label"], "lost": lost}
    return (
        pd.DataFrame({name: labels.value_counts() for name, labels in counts.items()})
        .reindex(run.model.classes)
        .fillna(0)
        .astype(int)
    )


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


def replacement_concern(run: RunRecord) -> Concern | None:
    """Why the run's model should not take the black box's place on new images, if it should not."""
    expected, missed = run.summary.get("new_images"), run.summary.get("unrecognised")
    title = "This model cannot replace the black box"
    if missed:
        title += " for every class"
        reason = f"On new images it will miss much of what the black box finds in {quote_first(missed)}."
    elif expected and not expected["can_replace"]:
        reason = (
            f"On new images, outgrow estimates that it is right for {expected['model']:.0f}%, and the black box for "
            f"{expected['blackbox']:.0f}%."
        )
    else:
        return None
    return Concern(
        title,
        f"{reason} Go on asking the black box, and correct its answers with adapt. More images, closer crops or "
        "another --encoder may close the gap.",
    )


def concerns(run: RunRecord) -> list[Concern]:
    table, classes = run.model_predictions, len(run.model.classes)
    found = []
    if cannot_replace := replacement_concern(run):
        found.append(cannot_replace)
    found += alarms(run)
    if "unfamiliar" in table and (strangers := (table["unfamiliar"] > 0.5).mean()) > 0.15:
        found.append(
            Concern(
                f"{strangers:.0%} of the images fit no class well",
                "Look at the most unfamiliar ones in the report. If they share a class, add it to --classes.",
            )
        )
    if len(table) < FEW_IMAGES_PER_CLASS * classes:
        found.append(
            Concern(
                "There are few images for so many classes",
                "Similar images correct each other, so the gain grows with more of them. They need no answers.",
            )
        )
    if skipped := run.summary["counts"]["skipped"]:
        found.append(Concern(f"{skipped:,} files could not be read", "They are listed, with reasons, in summary.json."))
    return found
