"""Which files could be images, in a folder or in an archive that stands for one."""

from collections.abc import Mapping
from pathlib import Path

from outgrow.data.images.archives import parquet_files, tar_files, zip_files
from outgrow.data.images.archives.member import Member
from outgrow.data.images.s3 import S3Path
from outgrow.errors import InputError
from outgrow.util.folders import is_visible, walk

File = Path | S3Path | Member

# Kept beside images, and never images themselves. Any other file is judged by its content.
_SIDECAR_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".xml", ".xmp", ".yaml", ".yml"),
    *(".md", ".html", ".ini", ".db", ".safetensors", ".journal", ".journal-wal", ".onnx", ".cls"),
}
_IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic", ".heif")
_ARCHIVE_ENDINGS = (*zip_files.ENDINGS, *tar_files.ENDINGS, *parquet_files.ENDINGS)


def is_listable(place: Path | S3Path) -> bool:
    return isinstance(place, S3Path) or place.is_dir() or (place.is_file() and _ends_in(place.name, _ARCHIVE_ENDINGS))


def list_files(folder: Path | S3Path) -> Mapping[str, File]:
    """Every file that could be an image, by its relative name. A tar file and a dataset keep their stored order."""
    if isinstance(folder, S3Path):
        return _candidates(_list_bucket(folder))
    if folder.is_dir():
        files = walk(folder, keep_unlistable=True)
        return _dataset_among(files) or _candidates(files)
    if _ends_in(folder.name, parquet_files.ENDINGS):
        return _list_one_shard(folder)
    members = zip_files.list_zip(folder) if _ends_in(folder.name, zip_files.ENDINGS) else tar_files.list_tar(folder)
    return _candidates({name: member for name, member in members.items() if is_visible(name)})


def _list_bucket(folder: S3Path) -> dict[str, S3Path]:
    files = {name: folder / name for name in sorted(folder.names()) if is_visible(name)}
    if not files and _ends_in(folder.key, _ARCHIVE_ENDINGS):
        raise InputError(f"{folder} is not a folder, and archives are not read from S3. Download it, and give that.")
    return files


def _dataset_among(files: Mapping[str, Path]) -> dict[str, Member]:
    """Beside image files, a Parquet file is a table about them, even if it holds copies."""
    if any(_ends_in(name, _IMAGE_ENDINGS) for name in files):
        return {}
    return parquet_files.list_shards(
        {name: path for name, path in files.items() if _ends_in(name, parquet_files.ENDINGS)}
    )


def _list_one_shard(path: Path) -> dict[str, Member]:
    members = parquet_files.list_shards({path.name: path})
    if not members:
        raise InputError(
            f"{path} holds no images. Give a Hugging Face dataset, whose image column is a struct of bytes and path, "
            "or a folder of images."
        )
    return members


def _candidates(files: Mapping[str, File]) -> dict[str, File]:
    return {name: file for name, file in files.items() if name[name.rfind(".") :].lower() not in _SIDECAR_SUFFIXES}


def _ends_in(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings)
