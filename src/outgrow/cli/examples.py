"""The example that ends each `--help`, by command."""

EXAMPLES = {
    "demo": "demo --out demo/",
    "query": "query photos/ --api huggingface --endpoint URL --out answers.csv",
    "adapt": "adapt photos/ --predictions answers.csv --out run/",
    "report": "report run/ --truth true-labels.csv",
    "review": "review run/",
    "labels": "labels run/ --format label-studio --only changed --out to-check/",
    "evaluate": "evaluate run/ --truth true-labels.csv",
    "predict": "predict run/ new-photos/ --out new.csv",
    "thresholds": "thresholds run/ --set defect=0.2 --unsure-below 0.6",
    "distill": "distill run/ --out student/",
    "export": "export run/ --out model.onnx",
    "serve": "serve run/ --port 8000",
    "bench": "bench office31 data/office31 --method aem",
    "speed": "speed adapt data/office31 --task dslr-to-amazon",
}


def example(command: str) -> str:
    return f"Example: outgrow {EXAMPLES[command]}"
