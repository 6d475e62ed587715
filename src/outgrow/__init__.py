"""outgrow turns an image classifier that you can only call into a better one that you own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from outgrow.errors import InputError, OutgrowError
from outgrow.util.environment import disable_telemetry, use_huge_pages

if TYPE_CHECKING:
    from outgrow.bench.corpus.alarm_rates import measure_alarms
    from outgrow.bench.corpus.audits import simulate_audits
    from outgrow.bench.corpus.refit import refit_weights
    from outgrow.bench.corpus.robustness import robustness
    from outgrow.bench.corpus.suite import benchmark_corpus
    from outgrow.bench.papers.runner import benchmark
    from outgrow.bench.speed.timers import measure_speed
    from outgrow.data.images.preprocessing import Preprocessing
    from outgrow.encoders.families.family import EncoderFamily
    from outgrow.evaluation.scoring import Evaluation
    from outgrow.methods.consensus.estimator import ConsensusClassifier
    from outgrow.model.classifier import Model
    from outgrow.progress import show_progress
    from outgrow.server.inference.serve import serve
    from outgrow.server.review.command import review
    from outgrow.workflows.adapt import adapt
    from outgrow.workflows.choose_labels import choose_labels
    from outgrow.workflows.demo import demo
    from outgrow.workflows.distill import distill
    from outgrow.workflows.evaluate import evaluate
    from outgrow.workflows.export import export
    from outgrow.workflows.labels import export_labels
    from outgrow.workflows.load import load, load_run
    from outgrow.workflows.predict import predict
    from outgrow.workflows.preview import preview
    from outgrow.workflows.query import Query, query
    from outgrow.workflows.report import report
    from outgrow.workflows.review import Review
    from outgrow.workflows.shared.run import Run
    from outgrow.workflows.thresholds import set_thresholds

__all__ = [
    "ConsensusClassifier",
    "EncoderFamily",
    "Evaluation",
    "InputError",
    "Model",
    "OutgrowError",
    "Preprocessing",
    "Query",
    "Review",
    "Run",
    "adapt",
    "benchmark",
    "benchmark_corpus",
    "choose_labels",
    "demo",
    "distill",
    "evaluate",
    "export",
    "export_labels",
    "load",
    "load_run",
    "measure_alarms",
    "measure_speed",
    "predict",
    "preview",
    "query",
    "refit_weights",
    "report",
    "review",
    "robustness",
    "serve",
    "set_thresholds",
    "show_progress",
    "simulate_audits",
]

# Imported on first use, so that `outgrow --help` waits for no numerical library.
_HOMES = {
    "ConsensusClassifier": "methods.consensus.estimator",
    "EncoderFamily": "encoders.families.family",
    "Evaluation": "evaluation.scoring",
    "Model": "model.classifier",
    "Preprocessing": "data.images.preprocessing",
    "Query": "workflows.query",
    "Review": "workflows.review",
    "Run": "workflows.shared.run",
    "adapt": "workflows.adapt",
    "benchmark": "bench.papers.runner",
    "benchmark_corpus": "bench.corpus.suite",
    "choose_labels": "workflows.choose_labels",
    "demo": "workflows.demo",
    "distill": "workflows.distill",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "export_labels": "workflows.labels",
    "load": "workflows.load",
    "load_run": "workflows.load",
    "measure_alarms": "bench.corpus.alarm_rates",
    "measure_speed": "bench.speed.timers",
    "predict": "workflows.predict",
    "preview": "workflows.preview",
    "query": "workflows.query",
    "refit_weights": "bench.corpus.refit",
    "report": "workflows.report",
    "review": "server.review.command",
    "robustness": "bench.corpus.robustness",
    "serve": "server.inference.serve",
    "set_thresholds": "workflows.thresholds",
    "show_progress": "progress",
    "simulate_audits": "bench.corpus.audits",
}

disable_telemetry()
use_huge_pages()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'outgrow' has no attribute {name!r}")
    return getattr(import_module(f"outgrow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
