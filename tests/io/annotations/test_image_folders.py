import pytest

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.annotations.image_folders import locate_images


@pytest.fixture
def locate(tmp_path):
    def locate(annotation_file, names, files, folders=()):
        for file in [annotation_file, *files]:
            (tmp_path / "set" / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "set" / file).write_text(file)
        images = [AnnotatedImage(index, name, 1, 1) for index, name in enumerate(names)]
        annotations = Annotations(tmp_path / "set" / annotation_file, images, {})
        paths = locate_images(annotations, [tmp_path / "set" / folder for folder in folders])
        return [path.relative_to(tmp_path / "set").as_posix() for path in paths]

    return locate


@pytest.mark.parametrize(
    ("annotation_file", "names", "files"),
    [
        ("annotations/val.json", ["1.jpg"], ["val2017/1.jpg"]),
        ("annotations/lvis.json", ["val2017/1.jpg", "train2017/2.jpg"], None),
        ("annotations/instances_val.json", ["1.jpg"], ["images/val/1.jpg"]),
        ("instances.json", ["1.jpg"], ["images/1.jpg"]),
        ("_annotations.coco.json", ["1.jpg"], None),
        ("result.json", ["C:/Users/me/upload/1.jpg"], ["images/1.jpg"]),
    ],
)
def test_usual_layouts(locate, annotation_file, names, files):
    assert locate(annotation_file, names, files or names) == (files or names)


def test_same_names_in_two_folders_are_settled_by_the_files_name_or_refused(locate):
    files = ["train/1.jpg", "val/1.jpg"]
    assert locate("annotations/instances_val.json", ["1.jpg"], files) == ["val/1.jpg"]
    with pytest.raises(InputError, match="both .*train and .*val"):
        locate("annotations/labels.json", ["1.jpg"], files)
    assert locate("annotations/labels.json", ["1.jpg"], files, ["train"]) == ["train/1.jpg"]


def test_lvis_in_two_given_folders(locate):
    names = ["val2017/1.jpg", "train2017/2.jpg"]
    assert locate("lvis.json", names, names, ["train2017", "val2017"]) == names


def test_missing_image_is_not_replaced_by_its_namesake(locate):
    names = ["a/1.jpg", "a/2.jpg", "a/3.jpg"]
    assert locate("x.json", names, ["a/1.jpg", "a/2.jpg", "3.jpg"]) == names


def test_no_image_found(locate):
    with pytest.raises(InputError, match="x.json: its images, such as 1.jpg, are not near it"):
        locate("x.json", ["1.jpg"], [])


@pytest.mark.parametrize("present", [["1.jpg", "2.jpg"], ["2.jpg"]])
@pytest.mark.parametrize(
    ("annotation_file", "own", "other"),
    [
        ("annotations/instances_val.json", "val", "train"),
        ("annotations/validation.json", "images/val2017", "images/train2017"),
        ("valid/_annotations.coco.json", "valid", "train"),
        ("day2/labels.json", "day2/images", "day1"),
        ("day10.json", "day10", "day1"),
    ],
)
def test_a_missing_file_never_changes_the_folder(locate, present, annotation_file, own, other):
    names = ["1.jpg", "2.jpg", "3.jpg"]
    files = [*(f"{other}/{name}" for name in names), *(f"{own}/{name}" for name in present)]
    assert locate(annotation_file, names, files) == [f"{own}/{name}" for name in names]


@pytest.mark.parametrize(
    ("annotation_file", "names", "folders", "message"),
    [
        ("labels.json", ["1.jpg", "2.jpg"], [], "both .*train and .*val"),
        ("labels.json", ["1.jpg", "2.jpg"], ["train", "val"], "both .*train/1.jpg and .*val/1.jpg"),
        ("val.json", ["2.jpg"], [], "are not near it"),
        ("labels.json", ["val/2.jpg"], [], "val/2.jpg is not near it"),
    ],
)
def test_namesakes_are_never_guessed(locate, annotation_file, names, folders, message):
    with pytest.raises(InputError, match=message):
        locate(annotation_file, names, ["train/1.jpg", "train/2.jpg", "val/1.jpg"], folders)


@pytest.mark.parametrize("folders", [["train", "val"], ["train"]])
def test_a_name_keeps_its_own_folder_among_the_given_ones(locate, folders):
    names = ["val/1.jpg", "val/2.jpg", "train/3.jpg"]
    files = ["train/1.jpg", "train/2.jpg", "train/3.jpg", "val/1.jpg"]
    assert locate("x.json", names, files, folders) == names


def test_a_held_out_part_may_lie_among_the_training_images(locate):
    assert locate("val.json", ["1.jpg"], ["train/1.jpg"]) == ["train/1.jpg"]
