from pathlib import Path

import pytest

from signproof.export.annotations import read_scenes
from signproof.export.datasets import Example, read_crops, split_by_sign
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.errors import DataError

PACK = Bundle("de").pack
HEADER = "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path"


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n30,30,5,6,24,25,14,a/b.png\n",
        f'\ufeff{HEADER}\r\n\r\n30, 30, 5, 6, 24, 25, 14,"a\\b.png"\r\n,,,,,,,\r\n',
        f"My signs\n{HEADER.lower()}\n30,30,5.0,6.0,24.0,25.0,14.0,a/b.png\n",
        "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\na/b.png;30;30;5;6;24;25;14",
    ],
)
def test_inclusive_boxes_become_exclusive(tmp_path, text):
    (tmp_path / "Train.csv").write_bytes(text.encode())
    assert read_crops(tmp_path, PACK) == [Example(tmp_path / "a" / "b.png", (5, 6, 25, 26), 14)]


def test_the_authors_layout_keeps_the_test_set_out_of_training(tmp_path):
    for name, label in (("Final_Training/Images/00003/GT-00003.csv", 3), ("Final_Test/Images/GT-final_test.csv", 9)):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n00000_00000.ppm;1;1;9;9;{label}\n")
    assert [[e.label for e in read_crops(tmp_path, PACK, test=test)] for test in (False, True)] == [[3], [9]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,1,5,6,x,25,14,a", "whole box edges"),
        ("1,1,5,6,24,25,99,a", "class 99"),
        ("1,1,9,6,2,25,1,a", "not a box"),
        ("1,1", "expected"),
    ],
)
def test_mistakes_name_their_line(tmp_path, row, cause):
    (tmp_path / "t.csv").write_text(f"{HEADER}\n{row}\n")
    with pytest.raises(DataError, match=f"t.csv, line 2: .*{cause}"):
        read_crops(tmp_path / "t.csv", PACK)


def test_gtsdbs_split(tmp_path):
    for number in range(900):
        (tmp_path / f"{number:05}.jpg").touch()
    (tmp_path / "gt.txt").write_text("00599.ppm;1;2;3;4;5\n00600.ppm;1;2;3;4;6\n")
    for test, count, label in ((False, 600, 5), (True, 300, 6)):
        scenes = read_scenes(tmp_path, PACK, test=test)
        assert (len(scenes), [e.label for signs in scenes.values() for e in signs]) == (count, [label])


def test_no_physical_sign_is_in_both_splits():
    examples = [
        Example(Path(f"{c:05}_{t:05}_{f:05}.png"), None, c) for c in range(3) for t in range(20) for f in range(4)
    ]
    training, held = ({example.path.name[:11] for example in part} for part in split_by_sign(examples))
    assert (len(training), len(held), training & held) == (54, 6, set())
