import shutil

import pytest
from tool_files import answers, write, write_folder

from outgrow import InputError

MEDIA = """mediaID,deploymentID,timestamp,filePath,fileName
m1,north,2024-05-01T12:00:00+02:00,media/a.jpg,IMG_1.JPG
m2,north,2024-05-01T12:00:05+02:00,https://example.org/assets/m2/file,b.jpg
m3,north,2024-05-01T13:00:00+02:00,media/c.jpg,
m4,south,2024-05-01T12:00:00+02:00,media/d.jpg,
"""
HEADER = (
    "observationID,deploymentID,mediaID,eventStart,eventEnd,observationLevel,observationType,scientificName,"
    "classificationMethod,classificationProbability\n"
)
FOX = "1,north,m1,,,media,animal,Vulpes vulpes,machine,0.8\n"
FOX_ANSWER = {"media/a.jpg": {"Vulpes vulpes": 0.8}}


def package(folder, rows, media=MEDIA):
    return write_folder(folder, {"media.csv": media, "observations.csv": HEADER + rows})


def test_a_package_is_read_from_its_table_descriptor_folder_or_zip(tmp_path):
    resources = [{"name": "media", "path": "files.csv"}, {"name": "observations", "path": "seen.csv"}]
    files = {"files.csv": MEDIA, "seen.csv": HEADER + FOX, "datapackage.json": {"resources": resources}}
    folder = write_folder(tmp_path / "export" / "package", files)
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    bare = package(tmp_path / "bare", FOX)
    for path in (folder / "seen.csv", folder / "datapackage.json", folder, tmp_path / "export.zip", bare):
        assert answers(path) == FOX_ANSWER


def test_blank_is_a_class_but_unknown_and_unclassified_are_no_answer(tmp_path):
    rows = "1,north,m1,,,media,blank,,,NA\n2,north,m2,,,media,unknown,,,\n3,north,m3,,,media,unclassified,,,\n"
    assert answers(package(tmp_path, rows)) == {"media/a.jpg": {"blank": None}, "b.jpg": {}, "media/c.jpg": {}}


def test_an_event_labels_its_cameras_images_in_its_time_that_have_no_observation(tmp_path):
    event = "2,north,,2024-05-01T10:00:00Z,2024-05-01T10:00:05Z,event,animal,Meles meles,machine,0.7\n"
    assert answers(package(tmp_path, FOX + event)) == FOX_ANSWER | {"b.jpg": {"Meles meles": 0.7}}


def test_a_models_labels_and_peoples_are_kept_apart(tmp_path):
    rows = FOX + "2,north,m1,,,media,animal,Meles meles,human,\n3,north,m2,,,media,vehicle,,machine,0.6\n"
    rows += "4,north,m3,,,media,human,Homo sapiens,human,\n"
    person = {"media/c.jpg": {"human": None}}
    assert answers(package(tmp_path, rows)) == FOX_ANSWER | {"b.jpg": {"vehicle": 0.6}} | person
    assert answers(tmp_path, by_person=True) == {"media/a.jpg": {"Meles meles": None}} | person


def test_a_models_labels_never_pass_for_a_persons(tmp_path):
    with pytest.raises(InputError, match="only a model's labels"):
        answers(package(tmp_path, FOX), by_person=True)


def test_two_cameras_files_of_one_name_stay_apart(tmp_path):
    media = "mediaID,deploymentID,filePath,fileName\nm1,north,https://a.org/1,1.jpg\nm2,south,https://a.org/2,1.jpg\n"
    found = answers(package(tmp_path, FOX + "2,south,m2,,,media,blank,,,\n", media))
    assert found == {"north/1.jpg": {"Vulpes vulpes": 0.8}, "south/1.jpg": {"blank": None}}


def test_missing_media_are_named(tmp_path):
    with pytest.raises(InputError, match=r"beside that file, as media\.csv"):
        answers(write(tmp_path / "observations.csv", HEADER + FOX))
    with pytest.raises(InputError, match="row 2: the mediaID 'm9'"):
        answers(package(tmp_path, FOX.replace("m1", "m9")))
