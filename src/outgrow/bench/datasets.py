"""Labelled datasets with a black box's answers: which tasks a folder holds."""

from dataclasses import dataclass
from pathlib import Path

from outgrow.errors import InputError, some


@dataclass(frozen=True)
class BenchTask:
    name: str
    images: Path  # one subfolder per true class
    answers: Path
    classes: Path | None


def find_tasks(root: Path, soft: bool = False, only: list[str] | None = None) -> list[BenchTask]:
    """A task for each `ROOT/blackbox/NAME.csv`, or `NAME.probs.csv` if `soft`.

    Its images are in `ROOT/TARGET/images` when it is called `SOURCE-to-TARGET`, and otherwise in `ROOT/images`.
    """
    ending = ".probs.csv" if soft else ".csv"
    files = {path.name.removesuffix(ending): path for path in sorted(root.glob(f"blackbox/*{ending}"))}
    files = {name: path for name, path in files.items() if not name.endswith(".probs")}
    if not files:
        raise InputError(f"{root} has no blackbox/NAME{ending}. Put each black box's answers in such a file.")
    if unknown := [name for name in only or [] if name not in files]:
        raise InputError(f"{root} has no task {some(unknown)}. It has {some(files, 30)}.")

    classes = root / "classes.txt"
    tasks = []
    for name in only or files:
        domain = root / name.partition("-to-")[2]
        images = domain / "images" if (domain / "images").is_dir() else domain
        if images == root or not images.is_dir():
            raise InputError(f"The task {name} has no images in {domain / 'images'}. Put a folder per class there.")
        tasks.append(BenchTask(name, images, files[name], classes if classes.is_file() else None))
    return tasks
