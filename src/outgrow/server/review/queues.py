"""What the page shows of a queue. It holds no name, and no label but the person's own, so an audit stays blind."""

from typing import Any, Literal

import numpy as np

from outgrow.evaluation import TITLES
from outgrow.evaluation.audit import describe
from outgrow.runs.audit_plan import SKIPPED
from outgrow.runs.record import RunRecord
from outgrow.util.wording import count_of
from outgrow.workflows.review import Review

AHEAD, CHOICES = 20, 6
Queue = Literal["audit", "gain", "improve"]


def upcoming(review: Review, queue: Queue) -> dict[str, Any]:
    rows, digests = review.next_rows(queue, AHEAD), review.run_images.digests
    images = [
        {"row": row, "sha256": digests[row], "choices": choices}
        for row, choices in zip(rows, _choices(review.run, rows), strict=True)
    ]
    return {"next": images, "labelled": sum(answer != SKIPPED for answer in review.book(queue).read().values())}


def _choices(run: RunRecord, rows: list[int]) -> list[list[int]]:
    """Each source's label among a few likely others, in the order of the class list, which gives nothing away."""
    choices = []
    scores = (run.scores(whose).iloc[rows].to_numpy(float) for whose in ("final", "blackbox", "zero_shot"))
    for final, *sources in zip(*scores, strict=True):
        firsts = [source.argmax() for source in sources if not np.isnan(source).any()]
        likely = list(dict.fromkeys([final.argmax(), *firsts, *np.argsort(-final)]))
        choices.append(sorted(map(int, likely[:CHOICES])))
    return choices


def figures(review: Review) -> dict[str, Any]:
    """The audit's findings, as rows of text."""
    findings = review.findings()
    overall = {"Gain over the black box": findings.gain}
    if "zero_shot" in findings.accuracy:
        overall["Gain over zero-shot"] = findings.gain_over_zero_shot
    overall |= {f"{TITLES[whose]} accuracy": interval for whose, interval in findings.accuracy.items()}
    unanswered = (
        f"The black box's accuracy, and the gain over it, leave out {count_of(findings.unanswered, 'image')} "
        "that it did not answer."
    )
    return {
        "overall": [[name, describe(interval)] for name, interval in overall.items()],
        "classes": [[name, *map(describe, pair)] for name, pair in findings.classes.items() if any(pair)],
        "note": unanswered if findings.unanswered else "",
    }
