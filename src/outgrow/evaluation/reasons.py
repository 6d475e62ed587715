"""The sentences that back a verdict."""

from outgrow.errors import quote_first
from outgrow.evaluation.audit import Findings, Interval
from outgrow.evaluation.measurement import Measurements, TruthScore
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of

OTHERS = {"blackbox": "the black box", "zero_shot": "zero-shot"}


def unmeasured(run: RunRecord, has_doubts: bool) -> list[str]:
    signs = "there are warning signs" if has_doubts else "outgrow's own checks found no sign of trouble"
    said = [f"No label has been checked against a true one, and {signs}."]
    if run.summary.get("doubtful"):
        said.append(
            "Few labels changed, as they also would if the black box were right about details that outgrow cannot see."
        )
    table = run.model_predictions.dropna(subset="zero_shot_label")
    if differing := int((table["label"] != table["zero_shot_label"]).sum()):
        said.append(f"Zero-shot gives another label to {differing:,} of the {count_of(len(table), 'image')}.")
    elif len(table):
        said.append("Zero-shot alone gives the very same labels.")
    return said


def measured(findings: Findings, noun: str) -> list[str]:
    """`noun` is what to call one of the labels behind the findings."""
    labels, own = count_of(findings.labels, noun), findings.accuracy["model"]
    if _show_nothing(findings):
        return [f"Nothing can be measured from {labels}: that is too few."]
    others = [whose for whose in OTHERS if whose in findings.accuracy]
    if own:
        margin = "" if own.is_exact else f" (95% interval: {own.low:.0f} to {own.high:.0f})"
        theirs = " and ".join(f"{OTHERS[whose]} {_percent(findings.accuracy[whose])}" for whose in others)
        said = f"Checked against {labels}, outgrow gets {_percent(own)} right{margin}{theirs and ', '}{theirs}."
    else:
        said = f"From {labels}, the gain can be measured, but not yet how many images outgrow gets right."
    gains = {"blackbox": findings.gain, "zero_shot": findings.gain_over_zero_shot}
    return [said, *(_compared(gains[whose], OTHERS[whose]) for whose in others)]


def with_taught_labels(run: RunRecord, overall: Interval) -> list[str]:
    taught = count_of(int(run.taught.sum()), "label")
    return [
        f"With your own {taught} counted as right, the output is {overall.value:.1f} points ahead of the black box.",
        "The figures below leave those images out, and with them many of the black box's mistakes.",
    ]


def caveats(run: RunRecord, measurements: Measurements, findings: Findings | None) -> list[str]:
    """`findings` are those of the `measurements` that the verdict rests on."""
    truth, said = measurements.truth, list(measurements.problems)
    if findings and not _show_nothing(findings):
        if truth and findings is truth.findings and not truth.is_complete:
            said.append(
                "The gains are estimated for all the images, supposing that the labelled ones are a fair sample."
            )
        if findings.unanswered:
            said.append(unanswered(findings))
    if findings and (taught := int(run.taught.sum())):
        said.append(f"Left out, since the model was taught their labels: {count_of(taught, 'image')}.")
    return said + (_unmatched(truth, run.model.classes) if truth else [])


def unanswered(findings: Findings) -> str:
    return (
        f"The black box gave no answer for {count_of(findings.unanswered, 'image')}. Its accuracy and the gain over it "
        "leave those out, and the other figures include them."
    )


def _show_nothing(findings: Findings) -> bool:
    return findings.gain is None and findings.accuracy["model"] is None


def _percent(accuracy: Interval | None) -> str:
    if accuracy is None:
        return "an unknown share"
    return f"{accuracy.value:.1f}%" if accuracy.is_exact else f"about {accuracy.value:.0f}%"


def _compared(gain: Interval | None, other: str) -> str:
    if gain is None:
        return f"There are too few labels to compare it with {other}."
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
