"""The parts of a report that are made from the images: thumbnails, the map's layout and heat maps.

Each stands in the page under a key made from what it shows. The next report takes it from there, which is quick and
works when the images have gone. No other file then holds copies of the images.
"""

import base64
import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from outgrow.arrays import joined
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.pictures import Images
from outgrow.errors import InputError, OutgrowError
from outgrow.evaluation import plots
from outgrow.runs.record import RunRecord
from outgrow.runs.run_images import RunImages
from outgrow.util.hashing import fingerprint
from outgrow.util.wording import count_of

THUMBNAIL, MAP_POINTS, HEAT_MAPS = 128, 800, 12
_KEPT = re.compile(rb'data-kept="([\w-]+)" (?:data-)?src="data:[\w/-]+;base64,([\w+/=]+)"')


@dataclass(frozen=True)
class Kept:
    key: str
    content: bytes

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()


@dataclass(frozen=True)
class Layout:
    rows: np.ndarray
    points: np.ndarray  # (rows, 2)
    kept: Kept


class Pictures:
    def __init__(self, run: RunRecord, images: RunImages, earlier_report: Path | None) -> None:
        self._run, self._images = run, images
        self._earlier: dict[str, bytes] = {}
        with suppress(OSError, ValueError):  # whatever cannot be read is made again
            for key, text in _KEPT.findall(earlier_report.read_bytes() if earlier_report else b""):
                self._earlier[key.decode()] = base64.b64decode(text)
        self._without_thumbnail: set[int] = set()
        self._off_the_map = ""
        self._other_gaps: list[str] = []

    def thumbnail(self, row: int) -> Kept | None:
        key = f"image-{fingerprint(self._images.digests[row], self._run.model.scales)}"
        if key in self._earlier:
            return Kept(key, self._earlier[key])
        with suppress(UnreadableImage):
            if picture := self._images.get(row):
                return Kept(key, picture.preview(THUMBNAIL, 70))
        self._without_thumbnail.add(row)
        return None

    def layout(self) -> Layout | None:
        """A sample of the images, placed so that those that look alike to the model lie close together."""
        model, rows = self._run.model, plots.sample_rows(len(self._images.names), MAP_POINTS)
        try:
            networks = [encoder.features_key for encoder in model.encoders]
            key = f"map-{fingerprint(networks, model.scales, [self._images.digests[row] for row in rows])}"
            points = self._points(rows, self._earlier.get(key, b""))
        except OutgrowError as error:
            self._other_gaps.append(f"The map is missing, because the run's model could not be loaded. {error}")
            return None
        placed = np.isfinite(points).all(1)
        if not placed.all():
            self._off_the_map = f"{count_of(int((~placed).sum()), 'dot')} of the map" if placed.any() else "the map"
        return Layout(rows[placed], points[placed], Kept(key, points.tobytes())) if placed.any() else None

    def _points(self, rows: np.ndarray, earlier: bytes) -> np.ndarray:
        """(rows, 2), with NaN for an image that was not found."""
        points = np.full((len(rows), 2), np.nan, "<f4")
        if len(earlier) == points.nbytes:
            points = np.frombuffer(earlier, "<f4").reshape(-1, 2)
        placed = np.isfinite(points).all(1).sum()
        if placed == len(rows) or len(found := self._images.present(rows)) <= placed:
            return points
        features = joined(*self._run.model.embed(Images(list(found.values()), {}, []))[1])
        points = np.full((len(rows), 2), np.nan, "<f4")
        points[np.isin(rows, list(found))] = plots.tsne(features)
        return points

    def heat_maps(self, draw: bool) -> dict[int, Kept]:
        """By row. Unless told to `draw` them, only those that the earlier report had of this very model."""
        model, labels = self._run.model, self._run.model_predictions["label"]
        weights = hashlib.sha256(model.head.weight.tobytes()).hexdigest()
        rows = plots.sample_rows(len(labels), HEAT_MAPS).tolist()
        keys = {row: f"heat-{fingerprint(weights, self._images.digests[row], labels[row])}" for row in rows}
        if not draw:
            kept = {row: Kept(key, self._earlier[key]) for row, key in keys.items() if key in self._earlier}
            if not kept and any(key.startswith("heat-") for key in self._earlier):
                self._other_gaps.append(
                    "The heat maps are gone, because they showed an earlier model. Draw them again with --heatmaps."
                )
            return kept

        from outgrow.model.attention import heat_maps

        if not (found := self._images.present(rows)):
            raise InputError("Heat maps need the run's images, which have moved. Give their folder with --images.")
        pixels, heat = heat_maps(model, list(found.values()), [model.classes.index(labels[row]) for row in found])
        return {row: Kept(keys[row], _heat_map(pixels[place], heat[place])) for place, row in enumerate(found)}

    def gaps(self) -> list[str]:
        """What could not be shown so far, and why."""
        thumbnails = count_of(len(self._without_thumbnail), "thumbnail") if self._without_thumbnail else ""
        if not (missing := " and ".join(filter(None, [thumbnails, self._off_the_map]))):
            return self._other_gaps
        reason = (
            "the images have moved or changed. If they have moved, give their folder to outgrow report with --images"
        )
        if self._images.folder is None:
            reason = "the images were given as a list, which a saved run does not keep"
        return [f"The report lacks {missing}, because {reason}.", *self._other_gaps]


def _heat_map(pixels: np.ndarray, heat: np.ndarray) -> bytes:
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=(2, 2)), io.BytesIO()
    plots.draw_heat(figure.add_axes((0, 0, 1, 1)), pixels, heat)
    figure.savefig(file, format="jpeg")
    return file.getvalue()
