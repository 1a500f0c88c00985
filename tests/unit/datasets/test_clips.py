from itertools import product
from zipfile import ZipFile

import pytest

from edge.datasets.clips import is_labelled_dataset, read_clips
from edge.datasets.selection import select_evaluation_clips
from edge.errors import UsageError

VALID_CSV = "path,label,group,fold\nv/a.mp4,fight,x,2\nv/b.mp4,normal,y,0\n"


@pytest.fixture
def read_csv(tmp_path):
    (tmp_path / "v").mkdir()
    for name in "ab":
        (tmp_path / f"v/{name}.mp4").touch()

    def read(text):
        (tmp_path / "clips.csv").write_bytes(text.encode())
        return read_clips(tmp_path / "clips.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + VALID_CSV,
        VALID_CSV.replace(",", ";"),
        VALID_CSV.replace(",", "\t"),
        VALID_CSV.replace(",", ", "),
        VALID_CSV.replace("\n", "\r\n,,,\r\n"),
        VALID_CSV.replace("/", "\\"),
        VALID_CSV.replace("path,label", "Path,LABEL").replace("fight", "Fight").replace("normal", "Non-Fight"),
        VALID_CSV.replace(",2", ",2.0"),
        "Our clips\n\n" + VALID_CSV,
        VALID_CSV.replace("path,label", "filename,class"),
        VALID_CSV.replace("path,label", "Video Path,is_fight").replace(",fight", ",TRUE").replace("normal", "FALSE"),
        VALID_CSV.replace("fight", "1").replace("normal", "0"),
        VALID_CSV.replace("fight", "1.0").replace("normal", "0.0"),
    ],
)
def test_read_clips_accepts_common_csv_variants(read_csv, text):
    clips = read_csv(text)
    assert clips == read_csv(VALID_CSV)
    assert [(clip.path.name, clip.is_fight, clip.fold) for clip in clips] == [("a.mp4", True, 2), ("b.mp4", False, 0)]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (VALID_CSV.replace("fight", "maybe"), "line 2.*'maybe'"),
        (VALID_CSV.replace("b.mp4", "c.mp4"), "line 3.*no such file"),
        (VALID_CSV.replace(",y,", ",x,"), "more than one fold"),
        (VALID_CSV.replace(",0", ",7"), "expected 0 to 4"),
        (VALID_CSV + "v/a.mp4,normal,x,2", "listed again"),
        ("file,kind\n", "no header"),
        (VALID_CSV.replace("fight", "-1"), "line 2.*'-1'"),
        (VALID_CSV.replace(",0", ","), "line 3: has no fold or split"),
        (VALID_CSV.replace("fold", "split"), "line 2.*expected train, val or test"),
        (VALID_CSV.replace("fold", "is_test"), "'is_test' is not supported"),
        (VALID_CSV.replace("fold", "start_frame"), "'start_frame' is not supported"),
        (VALID_CSV.replace("fold", "start_s"), "both of the columns"),
        (VALID_CSV.replace("path", "file,video"), "'file' and 'video'"),
        ("path,label,split,fold\nv/a.mp4,fight,test,3", "contradicts fold 3"),
        ("path,label,start_s,end_s\nv/a.mp4,fight,5,2", "line 2: end_s is 2"),
        ("path,label,start_s,end_s\nv/a.mp4,fight,1:75,90", "line 2: start_s is '1:75'"),
        ("path,label,start_s,end_s\nv/a.mp4,fight,1,5,3", "line 2: has more cells"),
    ],
)
def test_read_clips_error_names_cause(read_csv, text, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        read_csv(text)


def test_read_clips_assigns_folds_by_group(tmp_path):
    for label in ("Fight", "normal"):
        for scene_index in range(10):
            directory = tmp_path / label / f"scene{scene_index}"
            directory.mkdir(parents=True)
            (directory / "1.MP4").touch()
    clips = read_clips(tmp_path)
    assert len({(clip.group, clip.fold) for clip in clips}) == 10
    assert sorted(clip.fold for clip in clips if clip.is_fight) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


def test_read_clips_skips_wrapper_directory_of_zip(tmp_path):
    with ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("set/fight/a.mp4", "set/normal/b.mp4", "__MACOSX/set/fight/a.mp4"):
            archive.writestr(name, "")
    clips = read_clips(tmp_path / "set.zip")
    assert [(clip.path.name, clip.is_fight) for clip in clips] == [("a.mp4", True), ("b.mp4", False)]


@pytest.mark.parametrize(
    ("text", "expected_folds"),
    [
        ("path,label,split\nv/a.mp4,fight,Train\nv/b.mp4,normal,test", [2, 0]),
        ("path,label,subset\nv/a.mp4,fight,validation\nv/b.mp4,normal,training", [1, 2]),
        ("path,label,fold\nv/a.mp4,fight,test\nv/b.mp4,normal,val", [0, 1]),
        ("path,label,split,fold\nv/a.mp4,fight,train,4\nv/b.mp4,normal,test,", [4, 0]),
        ("path,label,group,fold\nv/a.mp4,fight,x,0\nv/b.mp4,normal,x,", [0, 0]),
    ],
)
def test_read_clips_honours_splits(read_csv, text, expected_folds):
    assert [(clip.fold, clip.is_fold_generated) for clip in read_csv(text)] == [(n, False) for n in expected_folds]


def test_read_clips_prefers_exact_header_to_alias(read_csv):
    (clip,) = read_csv("filename,class,path,label\nb.mp4,0,v/a.mp4,fight")
    assert (clip.path.name, clip.is_fight) == ("a.mp4", True)


def create_files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize("layout", ["{split}/{label}/{index}.avi", "{label}/{split}/scene{index}/a.avi"])
@pytest.mark.parametrize(
    ("held_out", "expected_fold", "expected_training_folds"), [("val", 1, {2, 3, 4}), ("Test", 0, {1, 2, 3, 4})]
)
def test_read_clips_honours_split_directories(tmp_path, layout, held_out, expected_fold, expected_training_folds):
    combinations = product(("train", held_out), ("Fight", "NonFight"), range(5))
    create_files(tmp_path, (layout.format(split=split, label=label, index=n) for split, label, n in combinations))
    clips = read_clips(tmp_path)
    held_out_clips = [clip for clip in clips if held_out in clip.path.parts]
    assert [clip.fold for clip in held_out_clips] == [expected_fold] * 10
    assert {clip.fold for clip in clips if clip not in held_out_clips} == expected_training_folds
    assert select_evaluation_clips(clips, [], [], set()) == held_out_clips


def test_read_clips_rejects_clip_outside_split_directories(tmp_path):
    create_files(tmp_path, ["test/fight/a.mp4", "normal/b.mp4"])
    with pytest.raises(UsageError, match=r"b\.mp4: has no fold or split"):
        read_clips(tmp_path)


@pytest.mark.parametrize(("name", "expected"), [("val/fight/a.mp4", True), ("1/a.mp4", False), ("test/a.mp4", False)])
def test_is_labelled_dataset_requires_a_label_directory(tmp_path, name, expected):
    create_files(tmp_path, [name])
    assert is_labelled_dataset(tmp_path) == expected
