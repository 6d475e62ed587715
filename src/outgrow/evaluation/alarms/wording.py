"""A run's alarms in words."""

from outgrow.arrays import beyond_chance
from outgrow.evaluation.concern import Concern
from outgrow.methods.consensus.keep_answers import SETTLING_LABELS
from outgrow.runs.record import RunRecord


def alarms(run: RunRecord) -> list[Concern]:
    """The most telling first. None means that the corrected labels are likely to be good."""
    table, classes = run.model_predictions, len(run.model.classes)
    found = []
    if run.summary.get("doubtful"):
        found.append(
            Concern(
                "Without labels, it is not certain that these changes help",
                "The black box may be right about details that outgrow's own models cannot see, and from the outside "
                "that looks the same as making a few mistakes. "
                f"To settle it, label {SETTLING_LABELS} images in the Improve queue of outgrow review, and refit.",
            )
        )

    def agreement(first: str, second: str) -> float:
        both = table[[first, second]].dropna()
        return beyond_chance((both[first] == both[second]).mean(), classes) if len(both) else float("nan")

    sure = beyond_chance(run.scores("zero_shot").to_numpy().max(1).mean(), classes)  # NaN without zero-shot
    sources_agree = agreement("blackbox_label", "zero_shot_label")
    if sure < 0.5 and sources_agree < 0.5 and run.summary["learned_from_teacher"]:
        found.append(
            Concern(
                "The vision-language model does not seem to understand the class names",
                "It is unsure of these images, and seldom agrees with the black box. Describe each class "
                "with --descriptions, or say what kind of image this is with --prompts, and adapt again. If you have, "
                "it may simply not know this kind of image.",
            )
        )
    elif sources_agree < 0.15:
        found.append(
            Concern(
                "The black box and zero-shot almost never agree",
                "One of them is wrong about nearly everything. Check that --classes is in the black box's order, "
                "and that the answers are for these images.",
            )
        )
    if not agreement("label", "zero_shot_label") >= 0.7 and agreement("label", "blackbox_label") < 0.7:
        found.append(
            Concern(
                "The black box and zero-shot both look weak",
                "The result is far from each of them, so whole groups of images may have the wrong label. "
                "Labelling fifty images in the Improve queue of outgrow review helps most here.",
            )
        )
    return found
