"""The commands that suit a run, beyond its verdict's one next step."""

from outgrow.evaluation.limits import replacement_concern
from outgrow.evaluation.next_steps import PREDICT, REVIEW
from outgrow.evaluation.verdict import Verdict
from outgrow.methods.consensus.keep_answers import SETTLING_LABELS
from outgrow.runs.record import RunRecord


def other_commands(run: RunRecord, verdict: Verdict) -> dict[str, str]:
    """By purpose. None of them leads on to a model that should not take the black box's place."""
    commands = {}
    if verdict.findings is None:
        commands["Score true labels"] = "outgrow report RUN --truth TRUE_LABELS.csv"
        if run.summary.get("doubtful"):
            commands["Settle the doubt"] = f"{REVIEW} --queue improve --count {SETTLING_LABELS} --sheet sheet.csv"
            commands["Then, once it is filled"] = f"{REVIEW} --read sheet.csv --refit"
    if not (verdict.is_measured_bad or replacement_concern(run)):
        commands["Classify new images"] = PREDICT
    if verdict.is_ready:
        if not run.summary.get("distilled"):
            commands["Make a smaller model"] = "outgrow distill RUN --out SMALLER"
        commands["Write one ONNX file"] = "outgrow export RUN --out model.onnx"
        commands["Answer over HTTP"] = "outgrow serve RUN"
    return {purpose: command for purpose, command in commands.items() if command != verdict.next_step.command}
