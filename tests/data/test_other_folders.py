"""Cameras number their files alike, so one camera's answers must not go to another's images."""

import pandas as pd
import pytest

from outgrow import InputError
from outgrow.data.answers.reading import read_answers
from outgrow.data.answers.references import match_references


def matched(references, folder, names=("1.jpg", "2.jpg")):
    return list(match_references({reference: row for row, reference in enumerate(references, 2)}, names, "a", folder))


@pytest.mark.parametrize(
    ("folder", "own", "other"),
    [
        ("/data/camA", "camA/1.jpg", "camB/2.jpg"),
        ("/data/north", "D:\\survey\\North\\1.jpg", "D:\\survey\\south\\1.jpg"),
        ("/data/north/DCIM", "north/DCIM/1.jpg", "south/DCIM/2.jpg"),
        ("s3://bucket/north", "/old/north/1.jpg", "/old/south/2.jpg"),
    ],
)
def test_only_the_adapted_folders_rows_match(folder, own, other):
    assert matched([other, own], folder) == [own]


@pytest.mark.parametrize(("folder", "other"), [("camA", "camB"), ("site9/DCIM", "site10/DCIM"), ("camA", "camB/DCIM")])
def test_a_file_about_another_folder_of_the_series_matches_nothing(folder, other):
    assert matched([f"{other}/1.jpg"], f"/data/{folder}") == []


def test_a_neighbouring_folder_is_another_unless_it_holds_the_same_pictures(tmp_path):
    for folder, content in {"north": "a", "south": "b", "backup": "a"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.jpg").write_text(content)
    assert matched(["south/1.jpg"], tmp_path / "north") == []
    assert matched(["backup/1.jpg"], tmp_path / "north") == ["backup/1.jpg"]


def test_a_moved_or_flattened_folder_still_matches():
    for references in (["/mnt/old/1.jpg", "/mnt/old/2.jpg"], ["cats/1.jpg", "dogs/2.jpg"]):
        assert matched(references, "/data/photos") == references


def test_namesakes_in_two_unknown_folders_are_refused():
    with pytest.raises(InputError, match="rows 2 and 3: conflicting paths"):
        matched(["north/1.jpg", "south/1.jpg"], "/data/photos")


@pytest.mark.parametrize(
    "where", [{"folder": ["camA", "camB"]}, {"camera": ["camA", "camB"]}, {"full": ["camA/1.jpg", "camB/2.jpg"]}]
)
def test_a_folder_in_another_column_counts(where):
    table = pd.DataFrame({"image": ["1.jpg", "2.jpg"], "label": ["cat", "dog"], **where})
    assert read_answers(table, ["1.jpg", "2.jpg"], folder="/data/camA").names == ["1.jpg"]


def test_a_name_that_starts_with_a_space_keeps_its_answer():
    assert read_answers({" 1.jpg": "cat", "2.jpg": "dog"}, [" 1.jpg", "2.jpg"]).names == [" 1.jpg", "2.jpg"]
    with pytest.raises(InputError, match="ambiguous"):
        read_answers({" 1.jpg": "cat"}, [" 1.jpg", "1.jpg"])
