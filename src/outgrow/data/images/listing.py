"""Which of a folder's files could be images."""

from collections.abc import Mapping
from pathlib import Path

from outgrow.data.images.s3 import S3Path
from outgrow.util.folders import is_visible, walk

# Kept beside images, and never images themselves. Any other file is judged by its content.
_SIDECAR_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".xml", ".xmp", ".yaml", ".yml"),
    *(".md", ".html", ".ini", ".db", ".safetensors", ".journal", ".journal-wal", ".onnx"),
}


def list_files(folder: Path | S3Path) -> Mapping[str, Path | S3Path]:
    """Every file under `folder` that could be an image, by its relative name, in order of name."""
    if isinstance(folder, S3Path):
        files: Mapping[str, Path | S3Path] = {
            name: folder / name for name in sorted(folder.names()) if is_visible(name)
        }
    else:
        files = walk(folder)
    return {name: file for name, file in files.items() if not _is_sidecar(name)}


def _is_sidecar(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _SIDECAR_SUFFIXES
