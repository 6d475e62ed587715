"""One domain of a labelled dataset: a folder per class, and perhaps the list files that its makers ship."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from outgrow import progress
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.pictures import Images, read_images
from outgrow.data.tables.documents import read_text
from outgrow.errors import InputError


@dataclass(frozen=True)
class Domain:
    folder: Path
    train_list: Path | None = None
    test_list: Path | None = None  # images that are scored and never trained on

    @cached_property
    def images(self) -> Images:
        images = read_images(self.folder)
        if self.train_list is None:
            return images
        listed = self.listed.index
        skipped = {name: reason for name, reason in images.skipped.items() if name in listed}
        return replace(images, pictures=[p for p in images.pictures if p.name in listed], skipped=skipped)

    @cached_property
    def decodable(self) -> Images:
        """Without damaged files, so that the black box and every method are scored on the same images."""
        kept = []
        for picture in self.images.pictures:
            with suppress(UnreadableImage):
                picture.decode(1)
                kept.append(picture)
        damaged = len(self.images) + len(self.images.skipped) - len(kept)
        if damaged:
            progress.message(f"Leaving out {damaged:,} unreadable files in {self.folder}")
        return replace(self.images, pictures=kept, skipped={})

    @cached_property
    def listed(self) -> pd.DataFrame:
        """By image: its `label`, and whether it is a `test` image. A class index takes its commonest folder's name."""
        lists = {False: self.train_list, True: self.test_list}
        rows = pd.concat([_read_list(path, self.folder).assign(test=test) for test, path in lists.items() if path])
        rows["label"] = rows.groupby("index")["folder"].transform(lambda folders: folders.mode()[0])
        return rows[~rows.index.duplicated()]

    @property
    def truth(self) -> Path | pd.Series:
        return self.listed["label"] if self.train_list else self.folder

    @property
    def test_images(self) -> set[str]:
        return set(self.listed.index[self.listed["test"]]) if self.test_list else set()

    def training_labels(self) -> pd.Series:
        """The class of each image, for training a source model."""
        if self.train_list:
            return self.listed["label"][~self.listed["test"]]
        return pd.Series({name: name.partition("/")[0] for name in self.images.names if "/" in name})


def plain_name(name: str) -> str:
    """One form for `Real World`, `RealWorld` and `real_world`."""
    return "".join(filter(str.isalnum, name)).casefold()


def find_domain(root: Path, name: str) -> Domain:
    """`ROOT/NAME/images` or `ROOT/NAME`, whatever its letter case and spacing. With no name, `ROOT/images`."""
    entries = {plain_name(path.name): path for path in sorted(root.iterdir())}
    home = entries.get(plain_name(name), root / name) if name else root
    folder = home / "images" if (home / "images").is_dir() else home
    if folder == root or not folder.is_dir():
        raise InputError(f"There are no images in {home / 'images'}. Put a folder per class there.")
    if not name:
        return Domain(folder)
    list_names = [f"{name}_train.txt", f"{name}_list.txt", f"{name}.txt"]
    for train_list in [home / "image_list.txt", *(entries.get(plain_name(file)) for file in list_names)]:
        if train_list and train_list.is_file():
            return Domain(folder, train_list, entries.get(plain_name(f"{name}_test.txt")))
    return Domain(folder)


def _read_list(path: Path, folder: Path) -> pd.DataFrame:
    """Lines of `.../CLASS/FILE INDEX`. What comes before the class is often a path on its author's machine."""
    rows = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        *file, index = line.strip().rsplit(maxsplit=1)
        parts = "".join(file).replace("\\", "/").split("/")[-2:]
        if len(parts) < 2 or not index.isdecimal():
            raise InputError(f"{path}, row {number}: {line!r} is not CLASS/FILE and an index. Correct or delete it.")
        image = folder.joinpath(*parts)
        if not image.is_file():
            raise InputError(f"{path}, row {number}: {image} is missing. Restore the image, or delete the row.")
        rows["/".join(parts)] = parts[0], int(index)
    if not rows:
        raise InputError(f"{path} lists no images. Restore it, or delete it to use the whole folder.")
    return pd.DataFrame.from_dict(rows, orient="index", columns=["folder", "index"])
