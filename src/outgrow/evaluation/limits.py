"""The limits of a run that need no true label to see, other than the alarms about its labels."""

from outgrow.errors import quote_first
from outgrow.evaluation.concern import Concern
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of

FEW_IMAGES_PER_CLASS = 5
UNFAMILIAR = 0.5  # the score above which an image may belong to no class
MANY = 0.15  # as a share of the images, or of the answers
FAITHFUL_STUDENT = 90  # percent of the original run's labels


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


def student_concern(run: RunRecord) -> Concern | None:
    """What speaks for the original run's labels says little of a student that did not learn them."""
    distilled = run.summary.get("distilled")
    if not distilled or distilled["agreement"] >= FAITHFUL_STUDENT:
        return None
    return Concern(
        "This smaller model often departs from the run that it copies",
        f"The two differ on {100 - distilled['agreement']:.0f}% of the images that it did not train on. "
        "Distill again with a larger --student, or with --train all.",
    )


def unfamiliar_concern(run: RunRecord, measured_accuracy: float = 0) -> Concern | None:
    """An image that is labelled right has a class, so a high accuracy disproves this."""
    if "unfamiliar" not in run.evidence:
        return None
    share = (run.evidence["unfamiliar"] > UNFAMILIAR).mean()
    if min(share, 1 - measured_accuracy / 100) <= MANY:
        return None
    return Concern(
        f"{share:.0%} of the images fit no class well",
        "Look at the most unfamiliar ones in the report. If they share a class, add it to --classes.",
    )


def few_images_concern(run: RunRecord) -> Concern | None:
    if len(run.evidence) >= FEW_IMAGES_PER_CLASS * len(run.model.classes):
        return None
    return Concern(
        "There are few images for so many classes",
        "Similar images correct each other, so the gain grows with more of them. They need no answers.",
    )


def unused_input_concerns(run: RunRecord) -> list[Concern]:
    counts, unmatched, found = run.summary["counts"], len(run.summary["unmatched_answers"]), []
    if unmatched > MANY * (answers := unmatched + counts["answered"]):
        found.append(
            Concern(
                f"No image was found for {unmatched:,} of the black box's {answers:,} answers",
                "Check that the answers are for this folder, and that they name the images by their paths in it.",
            )
        )
    if counts["skipped"]:
        title = f"{count_of(counts['skipped'], 'file')} could not be read"
        found.append(Concern(title, "The reason for each is in summary.json."))
    return found
