"""The images of an export: their names in it, their sizes, and their links or copies."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from outgrow import progress
from outgrow.data.formats import marks as mark
from outgrow.data.formats.writers.export import Export
from outgrow.data.formats.writers.file_names import DistinctNames, flat_stems, is_safe_path
from outgrow.data.images.decoding import MAX_PIXELS, UnreadableImage, open_header
from outgrow.data.images.pictures import Picture
from outgrow.data.images.rotation import orientation_of
from outgrow.data.tables.columns import is_file_name
from outgrow.errors import InputError

IMAGES = "images"


def flat_names(export: Export) -> list[str]:
    """For images that all go in one folder."""
    stems = flat_stems(item.name for item in export.items)
    return [stem + _ending(picture) for stem, picture in zip(stems, export.pictures(), strict=True)]


def place_under_own_names(export: Export, folder: Path) -> list[str]:
    """Puts the images in IMAGES, unless the export is a file. Returns the names by which the labels refer to them."""
    if export.is_file:
        return [item.name for item in export.items]
    names, distinct = [], DistinctNames()
    for number, (item, picture) in enumerate(zip(export.items, export.pictures(), strict=True)):
        if is_file_name(item.name) and is_safe_path(item.name) and distinct.is_free(item.name):
            names.append(distinct.take(item.name))
        else:
            names.append(mark.RENAMED_FILE.format(number=number, sha256=picture.digest) + _ending(picture))
    place(export, folder / IMAGES, names)
    return names


def place(export: Export, folder: Path, names: Sequence[str]) -> None:
    """An image that is not a file on this machine is copied, as is any where the system allows no links."""
    for name, picture in zip(progress.counted("Placing the images", names), export.pictures(), strict=True):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(picture.source, Path) and not export.copy:
            with suppress(OSError):
                path.symlink_to(picture.source.absolute())
                continue
        with path.open("xb") as file:  # exclusive, so that nothing is ever written through a link
            file.write(file_content(picture))


def file_content(picture: Picture) -> bytes:
    """An image that was given in memory becomes a PNG."""
    try:
        content = picture.content()
    except UnreadableImage as reason:
        raise InputError(f"The image {picture.name!r}: {reason}. Restore it, or adapt again.") from reason
    if isinstance(content, bytes):
        return content
    file = io.BytesIO()
    picture.decode(MAX_PIXELS).save(file, "PNG")
    return file.getvalue()


def upright_sizes(export: Export) -> list[tuple[int, int]]:
    sizes = []
    for picture in progress.counted("Measuring the images", export.pictures()):
        with open_header(io.BytesIO(file_content(picture))) as image:
            is_on_its_side = orientation_of(image) in (5, 6, 7, 8)
            sizes.append((image.height, image.width) if is_on_its_side else image.size)
    return sizes


def _ending(picture: Picture) -> str:
    """Other tools know an image by its ending."""
    if is_file_name(picture.name):
        return PurePosixPath(picture.name).suffix
    with open_header(io.BytesIO(file_content(picture))) as image:
        return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
