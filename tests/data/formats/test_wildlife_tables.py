import pytest
from tool_files import answers, write

from outgrow import InputError


@pytest.fixture
def read(tmp_path):
    return lambda text, by_person=False: answers(write(tmp_path / "a.csv", text), by_person)


def test_bioclip_gives_common_names_or_else_species(read):
    text = "file_name,kingdom,phylum,class,order,family,genus,species_epithet,species,common_name,score\n"
    for ending in ("Ursus arctos,brown bear,0.6", "Ursus arctos beringianus,brown bear,0.2", "Ursus spelaeus,,0.1"):
        text += f"a.jpg,Animalia,Chordata,Mammalia,Carnivora,Ursidae,Ursus,x,{ending}\n"
    assert read(text) == {"a.jpg": {"brown bear": 0.6, "Ursus spelaeus": 0.1}}


def test_bioclip_gives_the_lowest_rank_asked_for_or_custom_classes(read):
    assert read("file_name,kingdom,phylum,class,score\na.jpg,Animalia,Chordata,Aves,0.9") == {"a.jpg": {"Aves": 0.9}}
    assert read("file_name,classification,score\na.jpg,cat,0.9\na.jpg,dog,0.1") == {"a.jpg": {"cat": 0.9, "dog": 0.1}}


@pytest.mark.parametrize("species", ["species_fox,species_red_deer", "fox,red_deer"])
def test_zamba_gives_the_scores_of_the_most_confident_detection(read, species):
    text = f"filepath,detection_category,detection_conf,x1,y1,x2,y2,{species}\n"
    text += "a.jpg,1,0.3,0,0,9,9,0.99,0.01\na.jpg,1,0.9,0,0,9,9,0.4,0.6\n"
    assert read(text) == {"a.jpg": {"fox": 0.4, "red_deer": 0.6}}


def test_addaxai_6_marks_verified_labels(read):
    text = "absolute_path,relative_path,data_type,label,confidence,human_verified\n"
    text += "C:/s,a.jpg,img,fox,0.6,False\nC:/s,a.jpg,img,deer,0.9,False\nC:/s,b.jpg,img,fox,NA,True\n"
    assert read(text) == {"a.jpg": {"deer": 0.9}, "b.jpg": {"fox": None}}
    assert read(text, by_person=True) == {"b.jpg": {"fox": None}}


def test_addaxai_6_points_from_its_list_of_files_to_its_detections(read):
    with pytest.raises(InputError, match=r"Give results_detections\.csv"):
        read("absolute_path,relative_path,data_type,n_detections,human_verified\nC:/s,a.jpg,img,1,False\n")


DETECTIONS = (
    "file_id,relative_path,detection_category,detection_confidence,classification_label,classification_confidence,"
    "ai_classification_label,ai_classification_confidence,is_verified\n"
)


def test_addaxai_7_keeps_the_models_label_after_a_correction(read):
    text = DETECTIONS + "1,a.jpg,animal,0.9,badger,1.0,fox,0.6,TRUE\n"
    text += "2,b.jpg,animal,0.9,blank,0.8,blank,0.8,FALSE\n2,b.jpg,person,0.7,,,,,FALSE\n"
    assert read(text) == {"a.jpg": {"fox": 0.6}, "b.jpg": {"person": 0.7}}
    assert read(text, by_person=True) == {"a.jpg": {"badger": 1.0}}


def test_addaxai_7_needs_whole_paths_where_two_deployments_share_a_name(read):
    with pytest.raises(InputError, match="Files table"):
        read(DETECTIONS + "1,a.jpg,person,0.7,,,,,FALSE\n2,a.jpg,vehicle,0.7,,,,,FALSE\n")
    files = "file_id,relative_path,absolute_path,observation_type,classification_label,is_verified\n"
    files += "1,a.jpg,/north/a.jpg,blank,,FALSE\n2,a.jpg,/south/a.jpg,animal,fox,FALSE\n"
    assert read(files) == {"/north/a.jpg": {"blank": None}, "/south/a.jpg": {"fox": None}}
