"""What a reader should know first about a run: whether it beats the black box, why we say so, and what to do next."""

from dataclasses import dataclass, field
from enum import StrEnum

from outgrow.evaluation import limits, next_steps, reasons
from outgrow.evaluation.alarms.wording import alarms
from outgrow.evaluation.audit import Findings, Interval
from outgrow.evaluation.concern import Concern
from outgrow.evaluation.measurement import Measurements, gain_with_taught_labels
from outgrow.evaluation.next_steps import Step
from outgrow.runs.record import RunRecord

POOR = 70  # percent; below this, labels are poor however much better they are than the black box's
TIE = 1  # points; a gain that is known to lie this close to zero is none


class Kind(StrEnum):
    MEASURED_BETTER = "measured better"
    MEASURED_WORSE = "measured worse"
    NO_DIFFERENCE = "no difference"
    LIKELY_BETTER = "likely better"
    CANNOT_TELL = "cannot tell"


TITLES = {
    Kind.MEASURED_BETTER: "Measured better than the black box",
    Kind.MEASURED_WORSE: "Measured worse: keep the black box",
    Kind.NO_DIFFERENCE: "No difference: measured as accurate as the black box",
    Kind.LIKELY_BETTER: "Likely better than the black box",
    Kind.CANNOT_TELL: "Cannot tell whether this is better than the black box",
}


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    title: str
    reasons: list[str]
    caveats: list[str]  # what the measurement leaves out
    next_step: Step
    concerns: list[Concern]  # without those that a measurement disproves
    findings: Findings | None = field(repr=False)  # the measurement that it rests on
    is_ready: bool  # nothing speaks against putting the model in the black box's place
    is_measured_bad: bool  # worse than the black box, or poor


def verdict_of(run: RunRecord, measured: Measurements) -> Verdict:
    findings = _most_telling(measured)
    accuracy = findings.accuracy["model"] if findings else None
    doubts = [*alarms(run), *filter(None, [limits.student_concern(run)])]
    kind, title = _kind_and_title(run, findings, bool(doubts))
    overall = gain_with_taught_labels(run, findings.gain) if findings and kind != Kind.MEASURED_BETTER else None
    if findings and overall and overall.sign > 0:
        return _better_with_taught_labels(run, measured, findings, overall, doubts)
    is_no_worse = kind not in (Kind.MEASURED_WORSE, Kind.CANNOT_TELL)

    # An alarm says that the labels may be worse or may be poor, so it goes only when both are ruled out.
    is_measured_good = is_no_worse and accuracy is not None and accuracy.value >= POOR and accuracy.low >= 50
    if is_measured_good:
        doubts = []
    cannot_replace = limits.replacement_concern(run)
    concerns = [
        *doubts,
        cannot_replace,
        limits.unfamiliar_concern(run, accuracy.value if accuracy else 0),
        None if is_measured_good else limits.few_images_concern(run),
        *limits.unused_input_concerns(run),
    ]

    said = _measured(measured, findings) if findings else reasons.unmeasured(run, bool(doubts))
    if measured.truth and measured.audit and _disagree(measured.truth.findings, measured.audit):
        said.append("The audit and the true labels point opposite ways, so check that both are right.")
    return Verdict(
        kind=kind,
        title=title,
        reasons=said,
        caveats=reasons.caveats(run, measured, findings),
        next_step=_next_step(run, kind, findings, bool(doubts)),
        concerns=list(filter(None, concerns)),
        findings=findings,
        is_ready=is_no_worse and not (doubts or cannot_replace or _is_poor(findings) or _trails_zero_shot(findings)),
        is_measured_bad=kind == Kind.MEASURED_WORSE or _is_poor(findings),
    )


def _better_with_taught_labels(
    run: RunRecord, measured: Measurements, findings: Findings, overall: Interval, doubts: list[Concern]
) -> Verdict:
    """People label the images that the black box got wrong. Without those, what is left flatters it."""
    is_poor = _is_poor(findings)
    return Verdict(
        kind=Kind.MEASURED_BETTER,
        title=f"{TITLES[Kind.MEASURED_BETTER]}, counting your own labels",
        reasons=[*reasons.with_taught_labels(run, overall), *_measured(measured, findings)],
        caveats=reasons.caveats(run, measured, findings),
        next_step=next_steps.improve(run) if is_poor else next_steps.USE_THE_LABELS,
        concerns=list(filter(None, [*doubts, limits.replacement_concern(run), *limits.unused_input_concerns(run)])),
        findings=findings,
        is_ready=False,
        is_measured_bad=is_poor,
    )


def _measured(measured: Measurements, findings: Findings) -> list[str]:
    return reasons.measured(findings, "audit label" if findings is measured.audit else "true label")


def _next_step(run: RunRecord, kind: Kind, findings: Findings | None, has_doubts: bool) -> Step:
    if run.taught.all():  # nothing is left to audit
        return next_steps.USE_THE_LABELS
    if findings is None:
        return next_steps.AUDIT
    if kind == Kind.MEASURED_WORSE:
        return next_steps.keep_the_black_box(run)
    if kind != Kind.CANNOT_TELL and _trails_zero_shot(findings):
        return next_steps.USE_ZERO_SHOT
    if _is_poor(findings):
        return next_steps.improve(run)
    if kind == Kind.CANNOT_TELL:
        return next_steps.AUDIT_THE_GAIN if findings.accuracy["model"] else next_steps.AUDIT
    if has_doubts:
        return next_steps.AUDIT
    return next_steps.USE_THE_LABELS if limits.replacement_concern(run) else next_steps.USE_THE_MODEL


def _is_poor(findings: Findings | None) -> bool:
    accuracy = findings.accuracy["model"] if findings else None
    return accuracy is not None and accuracy.value < POOR


def _trails_zero_shot(findings: Findings | None) -> bool:
    gain = findings.gain_over_zero_shot if findings else None
    return gain is not None and gain.high < -TIE


def _most_telling(measured: Measurements) -> Findings | None:
    """True labels for every image settle it. Otherwise the audit comes first, since its sample is surely random."""
    truth = measured.truth
    if truth and truth.is_complete:
        return truth.findings
    both = [findings for findings in (measured.audit, truth and truth.findings) if findings]
    decisive = [findings for findings in both if _kind_of(findings.gain) != Kind.CANNOT_TELL]
    if len(decisive) == 2 and _disagree(*decisive):
        return measured.audit
    with_accuracy = [findings for findings in decisive or both if findings.accuracy["model"]]
    return next(iter(with_accuracy or decisive or both), None)


def _disagree(first: Findings, second: Findings) -> bool:
    return {_kind_of(first.gain), _kind_of(second.gain)} == {Kind.MEASURED_BETTER, Kind.MEASURED_WORSE}


def _kind_of(gain: Interval | None) -> Kind:
    if gain is None:
        return Kind.CANNOT_TELL
    if gain.sign:
        return Kind.MEASURED_BETTER if gain.sign > 0 else Kind.MEASURED_WORSE
    return Kind.NO_DIFFERENCE if gain.low >= -TIE and gain.high <= TIE else Kind.CANNOT_TELL


def _kind_and_title(run: RunRecord, findings: Findings | None, has_doubts: bool) -> tuple[Kind, str]:
    if not run.summary["counts"]["changed"]:
        return Kind.NO_DIFFERENCE, "No difference: none of the black box's labels changed"
    unmeasured = Kind.CANNOT_TELL if has_doubts else Kind.LIKELY_BETTER
    kind = _kind_of(findings.gain) if findings else unmeasured
    if kind == Kind.MEASURED_BETTER and _is_poor(findings):
        return kind, f"{TITLES[kind]}, but still poor"
    return kind, TITLES[kind]
