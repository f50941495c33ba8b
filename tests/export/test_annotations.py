import json

import cv2
import numpy as np
import pytest

from signproof.export.annotations import is_scenes, read_scenes
from signproof.export.datasets import UNNAMED
from signproof.pipeline.errors import DataError
from signproof.tools.options import pack

DE = pack("de")
BOX = "<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>50</ymax></bndbox>"
COCO = {
    "images": [{"id": 7, "file_name": "C:\\roads\\images\\a.png"}],
    "categories": [{"id": 3, "name": "Do_Not_Enter"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 40]}],
}
YOLO = "1 0.2 0.3 0.2 0.4\r\n\r\n"
FORMS = {
    "gtsdb": {"gt.txt": "a.ppm;20;10;59;49;17\n"},
    "yolo": {"labels/a.txt": YOLO, "classes.txt": "\ufeffstop\r\ndo-not-enter\r\n"},
    "yolo with yaml": {"labels/a.txt": YOLO, "data.yaml": "names:\n  0: no\n  1: Do not enter\n"},
    "coco": {"notes/all.json": json.dumps(COCO)},
    "voc": {"Annotations/a.xml": f"<annotation><object><name>do-not-enter</name>{BOX}</object></annotation>"},
}


def made(folder, files, pictures=("images/a.png", "images/empty.png")):
    png = cv2.imencode(".png", np.zeros((100, 200, 3), np.uint8))[1].tobytes()
    for name, data in (dict.fromkeys(pictures, png) | {name: text.encode() for name, text in files.items()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def listed(scenes):
    return {path.stem: [(sign.box, sign.label) for sign in signs] for path, signs in scenes.items()}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_box(tmp_path, form):
    assert is_scenes(made(tmp_path, FORMS[form]))
    assert listed(read_scenes(tmp_path, DE)) == {"a": [((20, 10, 60, 50), 17)], "empty": []}
    assert listed(read_scenes(tmp_path, None))["a"] == [((20, 10, 60, 50), UNNAMED)]


def test_yolo_classes_without_names_are_not_guessed(tmp_path):
    assert listed(read_scenes(made(tmp_path, {"labels/a.txt": YOLO}), DE))["a"] == [((20, 10, 60, 50), UNNAMED)]


def test_a_test_folder_is_never_trained_on_though_names_repeat(tmp_path):
    labels = {"train/labels/a.txt": YOLO, "test/labels/a.txt": "0 0.5 0.5 0.1 0.2"}
    made(tmp_path, labels, ["train/images/a.png", "test/images/a.png"])
    assert listed(read_scenes(tmp_path, DE)) == {"a": [((20, 10, 60, 50), UNNAMED)]}
    assert listed(read_scenes(tmp_path, DE, test=True)) == {"a": [((90, 40, 110, 60), UNNAMED)]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/a.txt": "\n0 20 10 60 50"}, "a.txt, line 2: expected a class"),
        ({"labels/a.txt": YOLO, "classes.txt": "stop"}, "a.txt, line 1: class 1 is not one of the 1"),
        ({"labels/a.txt": YOLO, "classes.txt": "stop\ncar"}, "a.txt, line 1: class 'car' is neither"),
        ({"labels/a.txt": YOLO, "data.yaml": "names: [a"}, "data.yaml: expected `names`"),
        ({"labels/a.txt": "0 0.5 0.5 0 0"}, "a.txt, line 1: the box holds no pixel"),
        ({"a.xml": "<annotation><object>"}, "a.xml: not XML"),
        ({"a.xml": "<annotation><object/></annotation>"}, "a.xml, object 1: bndbox needs"),
        ({"c.json": json.dumps(COCO).replace("bbox", "box")}, r"c.json, annotations\[0\]: .* lacks 'bbox'"),
        ({"c.json": json.dumps(COCO).replace("20,", "NaN,")}, r"annotations\[0\]: the box holds no pixel"),
        ({"c.json": json.dumps(COCO).replace("a.png", "b.png")}, "there is no picture b.png"),
        ({}, "no boxed signs"),
    ],
)
def test_mistakes_name_their_place(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        read_scenes(made(tmp_path, files), DE)
