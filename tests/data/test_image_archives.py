"""Zip files, tar files and Parquet datasets in place of a folder."""

import io
import pickle
import shutil
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import outgrow
from outgrow import InputError
from outgrow.compute.threads import stream
from outgrow.data.images.archives import blocks, parquet_files, tar_files
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.pictures import read_images
from outgrow.data.images.row_names import row_names
from outgrow.data.images.sources import image_names
from outgrow.runs.run_images import RunImages

from helpers import encoded, paint

FILES = {f"red/{number}.png": encoded(paint("red", number), "PNG") for number in (3, 0, 5, 1, 4, 2)}
KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst", "parquet"]
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def write_shard(path, rows):
    images = pa.array([{"path": name, "bytes": content} for name, content in rows], IMAGE)
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"label": [0] * len(images), "image": images}), path, row_group_size=2)
    return path


def pack(path, files):
    if path.suffix == ".parquet":
        write_shard(path, files.items())
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w:" + path.name.partition(".tar")[2].lstrip(".")) as archive:
            for name, content in files.items():
                entry = tarfile.TarInfo(f"./{name}")
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_gives_its_files_to_any_thread_or_worker_in_any_order(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(tar_files, "GZIP_BLOCK_BYTES", 2**16)
    monkeypatch.setattr(blocks, "KEPT_BYTES", 0)
    files = FILES | {f"blue/é {number}.png": encoded(paint("blue", number), "PNG") for number in range(30)}
    path = pack(tmp_path / f"images.{kind}", files)
    images = read_images(path)
    assert image_names(path) == (images.given, images.folder) and images.folder == path
    pictures = pickle.loads(pickle.dumps(images.pictures))[::-1]
    assert dict(stream(lambda picture: (picture.name, picture.content()), pictures, 4)) == files
    assert list(tmp_path.iterdir()) == [path]

    pack(path, {name: content[::-1] for name, content in files.items()})
    with pytest.raises(UnreadableImage, match="changed"):
        pictures[0].content()


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_clutter_in_an_archive_is_treated_as_in_a_folder(tmp_path, kind):
    clutter = {"__MACOSX/red/._0.png": b"x", ".DS_Store": b"x", "answers.csv": b"x", "video.mp4": b"x"}
    images = read_images(pack(tmp_path / f"images.{kind}", FILES | clutter))
    assert (sorted(images.names), list(images.skipped)) == (sorted(FILES), ["video.mp4"])


def test_links_in_a_tar_file_lead_only_to_its_own_files(tmp_path):
    path = pack(tmp_path / "images.tar", FILES)
    (tmp_path / "outside.png").write_bytes(FILES["red/0.png"])
    links = [("hard", tarfile.LNKTYPE, "./red/0.png"), ("red/soft", tarfile.SYMTYPE, "1.png")]
    with tarfile.open(path, "a") as archive:
        for name, kind, target in [*links, ("out", tarfile.SYMTYPE, str(tmp_path / "outside.png"))]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    images = read_images(path)
    assert [picture.content() for picture in images.pictures[-2:]] == [FILES["red/0.png"], FILES["red/1.png"]]
    assert list(images.skipped) == ["out"]


@pytest.mark.parametrize("kind", KINDS)
def test_half_an_archive_is_refused(tmp_path, kind):
    path = pack(tmp_path / f"images.{kind}", FILES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="Copy or download it again"):
        read_images(path)


def test_a_tar_file_that_breaks_at_a_header_does_not_pass_for_a_shorter_one(tmp_path):
    path = pack(tmp_path / "images.tar", FILES)
    with tarfile.open(path) as archive:
        header, whole = archive.getmembers()[3].offset, path.read_bytes()
    for content in (whole[:header], whole[:header] + b"garbage" + whole[header + 7 :]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"cut short|damaged midway"):
            read_images(path)


def test_one_damaged_file_in_a_zip_is_skipped(tmp_path):
    path = pack(tmp_path / "images.zip", FILES)
    content = path.read_bytes()
    path.write_bytes(content[:200] + bytes(50) + content[250:])
    images = read_images(path)
    assert (len(images), list(images.skipped)) == (5, ["red/3.png"])


@pytest.mark.parametrize(("kind", "remedy"), [("tar.xz", "plain tar"), ("parquet", "row_group_size")])
def test_what_would_not_fit_in_memory_is_refused_while_listing(tmp_path, monkeypatch, kind, remedy):
    for module in (tar_files, parquet_files):
        monkeypatch.setattr(module, "MAX_BLOCK_BYTES", 10_000)
    with pytest.raises(InputError, match=remedy):
        image_names(pack(tmp_path / f"images.{kind}", FILES))


def test_each_row_group_is_read_once_in_a_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "KEPT_BYTES", 0)
    groups, read = [], pq.ParquetFile.read_row_group

    def counting(file, number, *arguments, **options):
        groups.append(number)
        return read(file, number, *arguments, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", counting)
    for picture in read_images(pack(tmp_path / "images.parquet", FILES)).pictures:
        picture.content()
    assert groups == [0, 1, 2] * 2


def test_a_row_is_named_by_its_path_only_if_no_other_has_it():
    names = row_names({"data/train-0.parquet": ["a.jpg", "same.jpg", None], "train-1.parquet": ["same.jpg", ""]})
    assert names == ["a.jpg", "train-0/1", "train-0/2", "train-1/0", "train-1/1"]


def test_a_link_to_a_shard_is_read_under_its_own_name(tmp_path):
    (tmp_path / "train.parquet").symlink_to(write_shard(tmp_path / "blob", [(None, FILES["red/0.png"])]))
    assert read_images(tmp_path / "train.parquet").names == ["train/0"]


def test_a_folder_of_shards_is_a_dataset_unless_it_has_image_files(tmp_path):
    content = FILES["red/0.png"]
    write_shard(tmp_path / "data/train-0.parquet", [(None, content), ("elsewhere.png", None)])
    write_shard(tmp_path / "data/train-1.parquet", [(None, content)])
    pq.write_table(pa.table({"image": ["a.png"]}), tmp_path / "answers.parquet")
    (tmp_path / "LICENSE").touch()
    images = read_images(tmp_path)
    assert (images.names, list(images.skipped)) == (["train-0/0", "train-1/0"], ["elsewhere.png"])
    with pytest.raises(InputError, match="holds no images"):
        read_images(tmp_path / "answers.parquet")

    write_shard(tmp_path / "other/train-1.parquet", [(None, content)])
    with pytest.raises(InputError, match="would be named 'train-1/0'"):
        read_images(tmp_path)
    (tmp_path / "a.png").write_bytes(content)
    assert read_images(tmp_path).names == ["a.png"]


@pytest.mark.parametrize("given", ["images.tar.gz", "shards"])
def test_an_archive_gives_the_run_that_the_folder_gives_and_is_found_again(adapt, swatches, given):
    expected = adapt(method="zero-shot")
    files = {picture.name: picture.content() for picture in expected.images.pictures}
    pack(swatches / ("shards/0.parquet" if given == "shards" else given), files)
    shutil.rmtree(swatches / "images")
    adapt(swatches / given, method="zero-shot", out=swatches / "run")
    run = outgrow.load_run(swatches / "run")
    pd.testing.assert_frame_equal(run.predictions, expected.predictions)
    assert RunImages(run).get(41).content() == files[run.evidence["image"][41]]

    moved = (swatches / given).rename(swatches / f"moved-{given}")
    assert RunImages(run).get(41) is None
    assert RunImages(run, moved).all().digests == expected.images.digests
