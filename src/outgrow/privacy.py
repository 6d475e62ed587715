"""Turns off the usage reports of the libraries that we call, in this process only."""

import os
import sys


def disable_telemetry() -> None:
    """Must run before OpenVINO is imported, because importing it sends a report."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if constants := sys.modules.get("huggingface_hub.constants"):
        # The client reads its environment once, and the caller has imported it already.
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True

    # OpenVINO's own opt-out is a file in the user's home. When this import fails it uses a silent stand-in instead.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
