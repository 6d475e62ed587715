"""The sentences that back a verdict."""

from outgrow.errors import quote_first
from outgrow.evaluation.audit import Findings, Interval
from outgrow.evaluation.measurement import Measurements, TruthScore
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of

NAMES = {"model": "outgrow", "blackbox": "the black box", "zero_shot": "zero-shot"}


def unmeasured(run: RunRecord, has_doubts: bool) -> list[str]:
    signs = "there are warning signs" if has_doubts else "outgrow's own checks found no sign of trouble"
    said = [f"No label has been checked against a true one, and {signs}."]
    table = run.model_predictions.dropna(subset="zero_shot_label")
    if differing := int((table["label"] != table["zero_shot_label"]).sum()):
        said.append(f"Zero-shot gives another label to {differing:,} of the {count_of(len(table), 'image')}.")
    elif len(table):
        said.append("Zero-shot alone gives the very same labels.")
    return said


def measured(run: RunRecord, measurements: Measurements, findings: Findings) -> list[str]:
    """`findings` are those of the `measurements` that the verdict rests on."""
    truth = measurements.truth if findings is not measurements.audit else None
    labels = count_of(findings.labels, "true label" if truth else "audit label")
    said = _figures(findings, labels)
    if findings.unanswered:
        said.append(unanswered(findings))
    if truth and not truth.is_complete:
        said.append("This holds for the other images only if those with a true label were chosen at random.")
    if taught := int(run.taught.sum()):
        said.append(f"Left out, since the model was taught their labels: {count_of(taught, 'image')}.")
    return said + (_unmatched(measurements.truth, run.model.classes) if measurements.truth else [])


def unanswered(findings: Findings) -> str:
    return (
        f"The black box gave no answer for {count_of(findings.unanswered, 'image')}. Its accuracy and the gain over it "
        "leave those out, and the other figures include them."
    )


def _figures(findings: Findings, labels: str) -> list[str]:
    accuracy = {whose: findings.accuracy[whose] for whose in NAMES if whose in findings.accuracy}
    if findings.gain is None and accuracy["model"] is None:
        return [f"With only {labels}, there are too few to measure anything."]
    if own := accuracy.pop("model"):
        others = [f"{NAMES[whose]} {_percent(interval)}" for whose, interval in accuracy.items()]
        said = [f"By {labels}, outgrow gets {_percent(own)} right, {' and '.join(others) or 'with no rival'}."]
    else:
        said = [f"From {labels}, the gain can be measured, but not yet how many images outgrow gets right."]
    gains = {"blackbox": findings.gain, "zero_shot": findings.gain_over_zero_shot}
    return said + [_compared(gain, NAMES[whose]) for whose, gain in gains.items() if whose in accuracy]


def _percent(accuracy: Interval | None) -> str:
    if accuracy is None:
        return "an unknown share"
    return f"{accuracy.value:.1f}%" if accuracy.is_exact else f"about {accuracy.value:.0f}%"


def _compared(gain: Interval | None, other: str) -> str:
    if gain is None:
        return f"Too few of the labelled images differ from {other} to compare the two."
    if not gain.sign and gain.is_exact:
        return f"It ties with {other}."
    if not gain.sign:
        return (
            f"It lies between {abs(gain.low):.1f} points behind {other} and {abs(gain.high):.1f} ahead (95% interval)."
        )
    least, most = sorted([abs(gain.low), abs(gain.high)])
    margin = "" if gain.is_exact else f" (95% interval: {least:.1f} to {most:.1f})"
    return f"It is {abs(gain.value):.1f} points {'ahead of' if gain.sign > 0 else 'behind'} {other}{margin}."


def _unmatched(truth: TruthScore, classes: list[str]) -> list[str]:
    said = []
    if names := truth.unmatched:
        given = len(names) + len(truth.true) + truth.evaluation.taught
        said.append(f"No image was found for {len(names):,} of the {given:,} true labels: {quote_first(names, 3)}.")
    if len(unknown := truth.true[~truth.true.isin(classes)]):
        said.append(
            f"The run lacks the true class of {count_of(len(unknown), 'image')}, which it can never get right: "
            f"{quote_first(unknown.unique(), 3)}. Give adapt every class, with --classes."
        )
    return said
