"""What people call the columns of a table about images."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

IMAGE = (
    *("image", "imagepath", "path", "filepath", "relativepath", "imagefile", "file", "filename", "imagename"),
    *("imagefilename", "img", "imgpath", "images", "files", "photo", "picture", "imageurl", "url", "uri", "imageid"),
)
FOLDER = ("folder", "subfolder", "directory", "dir", "foldername", "relativepath", "path")
CAMERA = ("camera", "cam", "cameraid", "station", "stationid", "site", "deployment", "deploymentid", "location")
WEAK_IMAGE = ("id", "name", "key", "")  # these could also hold row numbers or class names
PREDICTION = (
    *("prediction", "predictedlabel", "predictedclass", "predictedcategory", "predlabel", "predclass", "predicted"),
    *("pred", "preds", "ypred", "ypreds", "yhat", "argmax", "predid", "predidx", "predindex", "predictedindex"),
)
LABEL = (
    *PREDICTION,
    *("label", "classname", "labelname", "class", "category", "tagname", "tag", "answer", "top1", "output"),
    *("predictions", "labels", "classes", "tags", "topk", "top3", "top5", "results", "result"),
    *("classid", "classindex", "classidx", "labelid", "labelindex", "name", "description"),
)
TRUE_LABEL = ("truelabel", "trueclass", "truth", "groundtruth", "true", "actual", "target")
SCORE = (
    *("probabilities", "probs", "scores", "confidences", "logits"),
    *("score", "confidence", "probability", "prob", "proba", "conf", "percent", "percentage", "logit", "logprob", "p"),
    *("confidencescore", "maxprob", "maxscore", "topscore", "top1score", "predscore", "predictionscore"),
)
RANK = ("rank", "k", "position")
MEASURES = ("size", "time", "timestamp", "latency", "duration", "loss", "entropy", "margin", "unfamiliar")
BOOKKEEPING = ("index", "idx", "row", "unnamed0", "width", "height", "bytes", *MEASURES)

IMAGE_ENDING = r"\.(?:jpe?g|jfif|png|webp|tiff?|bmp|gif|hei[cf]|avif)"
_FILE_NAME = re.compile(rf"(?i).{IMAGE_ENDING}$")


def plain(name: str) -> str:
    """`Confidence (%)` and `confidence` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def words(name: str) -> list[str]:
    """`vendor_label` and `VendorLabel` have the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_known(name: str) -> bool:
    return plain(name) in (*IMAGE, *LABEL, *TRUE_LABEL)


def is_from_outgrow(table: pd.DataFrame) -> bool:
    """Whether it is what `adapt` or `predict` wrote, where `label` is the answer and every label is a class."""
    return {"image", "label"} <= set(table.columns) and not {"zero_shot_label", "unfamiliar"}.isdisjoint(table.columns)


def is_from_query(table: pd.DataFrame) -> bool:
    return list(table.columns) == ["image", "label", "score", "rank"]


def is_file_name(cell: object) -> bool:
    return bool(_FILE_NAME.search(str(cell).strip()))


def find(names: Iterable[str], choices: Sequence[str]) -> str | None:
    """The name that matches the earliest of `choices`, which are in `plain` form."""
    present = {plain(name): name for name in reversed(list(names))}
    return next((present[choice] for choice in choices if choice in present), None)


def image_column_name(table: pd.DataFrame) -> str | None:
    """The column that holds file names, or else the one whose name says that it refers to images."""
    names = [str(name) for name in table.columns]
    first_rows = table.head(20).set_axis(names, axis=1)
    with_files = [name for name, cells in first_rows.items() if any(map(is_file_name, cells))]
    best = find(with_files, IMAGE) or next(iter(with_files), None)
    if best is None:
        return find(names, IMAGE)
    # A file's name alone may be that of several images, so its path in another column says more.
    short = [str(cell) for cell in first_rows.iloc[:, names.index(best)]]
    for name in with_files:
        paths = [str(cell).replace("\\", "/") for cell in first_rows.iloc[:, names.index(name)]]
        is_local = not any("://" in path for path in paths)
        if is_local and all(
            "/" not in end and path.endswith(f"/{end}") for path, end in zip(paths, short, strict=True)
        ):
            return name
    return best
