"""A run's alarms in words."""

from collections.abc import Sequence

from outgrow.evaluation.alarms.causes import Alarm, Cause, raised
from outgrow.evaluation.alarms.risk import shipped_risk
from outgrow.evaluation.alarms.signs import Outputs, signs_of
from outgrow.evaluation.concern import Concern
from outgrow.runs.record import RunRecord

PAIRS_SHOWN = 3


def alarms(run: RunRecord) -> list[Concern]:
    """The most telling first. An empty list means that the corrected labels are likely to be good."""
    answers, zero_shot, final = (run.scores(whose).to_numpy() for whose in ("blackbox", "zero_shot", "final"))
    outputs = Outputs(answers, zero_shot, final, run.summary.get("consistency", {}))
    is_at_risk = shipped_risk(run.method).of(signs_of(outputs)) > 0
    return [_in_words(alarm, run.model.classes) for alarm in raised(outputs, is_at_risk)]


def _in_words(alarm: Alarm, classes: Sequence[str]) -> Concern:
    pairs = [(classes[first], classes[second]) for first, second in alarm.pairs[:PAIRS_SHOWN]]
    match alarm.cause:
        case Cause.SWAPPED:
            named = "; ".join(f"{first!r} and {second!r}" for first, second in pairs)
            return Concern(
                f"Two classes have traded places: {named}",
                "What the black box calls the one, zero-shot calls the other, and the images cannot say which is "
                "right. Look at a few of each. Check their --descriptions and their lines in --classes or --mapping.",
            )
        case Cause.OUT_OF_ORDER:
            named = ", ".join(f"its {first!r} is zero-shot's {second!r}" for first, second in pairs)
            return Concern(
                "The class names seem to be in the wrong order",
                f"The black box and zero-shot find the same groups of images under different names: {named}. Check "
                "that --classes is in the black box's order, and that each description is on its own class's row.",
            )
        case Cause.SHUFFLED:
            return Concern(
                "The answers look shuffled",
                "Images that look alike got the same answer no more often than by chance. Check that the answers are "
                "for these images, and that no column of the file was sorted without the others. If they are, the "
                "black box is only guessing.",
            )
        case Cause.NAMES:
            return Concern(
                "The class names seem to mean little to the vision-language model",
                "Its labels seem little better than guesses, so it could not check the black box. Describe each class "
                "with --descriptions, or say what kind of image this is with --prompts, and adapt again. If you have, "
                "it may simply not know this kind of image.",
            )
        case Cause.OVERRULED:
            return Concern(
                "Many answers were overruled, although the black box looks sound",
                "It gives similar images the same label, so it may be right where this run changed it. Look at the "
                "report's commonest changes before you use them.",
            )
        case Cause.WEAK:
            return Concern(
                "The evidence is weak",
                "The black box, zero-shot and the likeness of the images often disagree. In runs like this, many "
                "labels have been wrong. Labelling fifty images in the Improve queue of outgrow review helps most.",
            )
