"""`export`: one ONNX file, checked against the run before it is put in place."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from outgrow import progress
from outgrow.data.images.pictures import Images, ImagesLike, Picture, read_images
from outgrow.encoders.devices import find_device
from outgrow.errors import InputError, OutgrowError
from outgrow.evaluation.limits import replacement_concern
from outgrow.runs.run_images import RunImages
from outgrow.workflows.load import load_run
from outgrow.workflows.shared.output_files import own_output, refuse_other_file
from outgrow.workflows.shared.run import RunLike

CHECKED_IMAGES, CALIBRATION_IMAGES = 64, 32
CLEAR_LEAD = 0.25  # under this, rounding alone may change an image's label
# The share of images that may lose a clear label, and the probability that may move between classes on average.
TOLERANCE = {False: (0.0, 0.03), True: (0.02, 0.06)}


@dataclass(frozen=True)
class Export:
    path: Path
    megabytes: float
    images: int  # that it was checked on
    agreement: float  # percent of their labels
    moved: float  # the mean probability that went to another class
    warning: str | None  # if the model cannot replace the black box


def export(
    run: RunLike,
    out: str | os.PathLike[str],
    *,
    int8: bool = False,
    images: ImagesLike | None = None,
    check: int = CHECKED_IMAGES,
    device: str = "auto",
) -> Export:
    """`images` are any real ones to check on, `check` of them at most. The run's own are used if none are given."""
    loaded, out = load_run(run), Path(out)
    if out.is_dir() or out.suffix.lower() != ".onnx" or check < 1:
        raise InputError("Give --out a file name that ends in .onnx, and --check a number above 0.")
    refuse_other_file(out, "export", _is_an_export)
    if images is None:
        rows = np.random.default_rng(0).permutation(len(loaded.evidence))
        pictures = list(RunImages(loaded).present(rows[: check + CALIBRATION_IMAGES]).values())
    else:
        pictures = sorted(read_images(images, scales=loaded.model.scales).pictures, key=lambda picture: picture.digest)
    if not pictures:
        raise InputError("Export checks itself on real images, and the run's have moved. Give some with --images.")
    exact = replace(loaded.model, device=find_device(device, "fp32"))  # whose own rounding cannot fail the check
    checked, expected = exact.classify(Images(pictures[:check], {}, []))

    import onnx

    from outgrow.model.onnx_graph import network_graph, with_preprocessing

    progress.message("Converting to ONNX")
    graph = network_graph(loaded.model)
    if int8:
        from outgrow.model.onnx_int8 import quantised

        graph = quantised(graph, loaded.model, pictures[check:][:CALIBRATION_IMAGES] or checked.pictures)
    out.parent.mkdir(parents=True, exist_ok=True)
    with own_output(out, "export") as staging:
        onnx.save(with_preprocessing(graph, loaded.model), staging, "protobuf")
        found = _run(staging, checked.pictures)
        lead = expected.max(1) - expected[np.arange(len(found)), found.argmax(1)]
        lost, moved = (lead > CLEAR_LEAD).mean(), float(np.abs(found - expected).sum(1).mean() / 2)
        if not (lost <= TOLERANCE[int8][0] and moved <= TOLERANCE[int8][1]):
            remedy = " Leave --int8 out." if int8 else ""
            raise OutgrowError(
                f"The ONNX model disagrees with the run, so {out} was not written. On {len(found)} images, it gave "
                f"another label to {lost:.0%} where the run was sure, and its probabilities were {moved:.2f} off on "
                f"average.{remedy}"
            )
    concern, agreement = replacement_concern(loaded), 100 * float((lead == 0).mean())
    return Export(out, out.stat().st_size / 1e6, len(found), agreement, moved, str(concern) if concern else None)


def _is_an_export(path: Path) -> bool:
    import onnx

    try:
        stored = onnx.load(path, "protobuf", load_external_data=False)
    except Exception:  # protobuf's own, for a file of another kind
        return False
    names = [[part.name for part in parts] for parts in (stored.graph.input, stored.graph.output)]
    return names == [["image"], ["probabilities"]] and "classes" in [fact.key for fact in stored.metadata_props]


def _run(path: Path, pictures: Sequence[Picture]) -> np.ndarray:
    import onnxruntime

    session, rows = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]), []
    with progress.bar("Checking against the run", len(pictures)) as advance:
        for picture in pictures:
            rows.append(session.run(None, {"image": np.asarray(picture.decode(10**6))[None]})[0][0])
            advance(1)
    return np.stack(rows)
