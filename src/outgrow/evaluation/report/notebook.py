"""The short report that a notebook shows for a run."""

from pathlib import Path

from markupsafe import Markup

from outgrow.evaluation.next_steps import command_for
from outgrow.evaluation.overview import overview
from outgrow.evaluation.report.markup import sentence
from outgrow.evaluation.verdict import Verdict
from outgrow.runs.record import RunRecord

# The two classes keep MathJax from reading a $ in a name as mathematics.
PAGE = Markup(
    '<div class="tex2jax_ignore mathjax_ignore"><h4>{title}</h4><p>{reasons}</p><ul>{notes}</ul>'
    "<p><strong>Next:</strong> {advice} {command}</p><p>{overview}</p>{table}</div>"
)


def render_for_notebook(run: RunRecord, verdict: Verdict, folder: Path | None) -> str:
    command, note = command_for(verdict.next_step.command, folder), Markup("<li><b>{}.</b> {}</li>")
    if command:
        command = Markup("<code>{}</code>{}").format(command, "" if folder else ", once the run is saved in RUN.")
    page = PAGE.format(
        title=verdict.title,
        reasons=Markup(" ").join(map(sentence, [*verdict.reasons, *verdict.caveats])),
        notes=Markup().join(note.format(sentence(one.title), sentence(one.advice)) for one in verdict.concerns),
        advice=verdict.next_step.advice,
        command=command,
        overview=Markup("<br>").join(map(sentence, overview(run, with_estimate=not verdict.is_measured_bad))),
        table=Markup(run.predictions.head().to_html(index=False, float_format="{:.2f}".format, na_rep="")),
    )
    return str(page)
