import cv2
import numpy as np
import pytest
from PIL import Image

from signproof.export.artwork import read_drawing
from signproof.export.drawings import Drawings
from signproof.export.numerals import Typesetter
from signproof.pipeline import Pack, PackError
from signproof.pipeline.errors import DataError

CORNERS = [(100, 20), (180, 160), (20, 160)]


def triangle(ground):
    picture = cv2.fillConvexPoly(np.full((200, 200, 4), ground, np.uint8), np.array(CORNERS), (200, 0, 0, 255))
    # A white field, which is sign and not paper, with a mark on its left.
    cv2.circle(picture, (100, 115), 30, (255, 255, 255, 255), cv2.FILLED)
    return Image.fromarray(cv2.circle(picture, (85, 115), 8, (0, 0, 0, 255), cv2.FILLED))


def pack(drawings):
    label = f'[labels.warning]\nfeatures = {{ colour = "red", shape = "triangle" }}\ndrawings = [{drawings}]'
    return Pack(f'format_version = 1\nname = "t"\n{label}', "t.toml")


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.JPG", "turned.jpg", "a.svg", "a.webp"])
def test_every_form_gives_the_same_sign(tmp_path, name):
    triangle(0).save(tmp_path / "clear.png")
    paper, exif = triangle(255).convert("RGB"), Image.Exif()
    if name == "a.svg":
        shapes = '<path d="M100 20L180 160H20z" fill="#c80000"/><circle cx="100" cy="115" r="30" fill="#fff"/>'
        shapes += '<circle cx="85" cy="115" r="8"/>'
        (tmp_path / name).write_text(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 200">{shapes}</svg>')
    elif name == "turned.jpg":
        exif[0x0112] = 6
        paper.rotate(90).save(tmp_path / name, exif=exif)
    else:
        paper.save(tmp_path / name)
    want, found = (cv2.resize(read_drawing(tmp_path / n), (32, 32), interpolation=3) for n in ("clear.png", name))
    assert np.abs(want.astype(int) - found).mean() < 5
    assert found[0, 0, 3] == 0 and found[24, 18].min() > 230


def test_a_sign_that_fills_its_picture_is_kept_whole(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((40, 80, 3), (150, 60, 0), np.uint8))
    assert (read_drawing(tmp_path / "a.png") == np.full((64, 128, 4), (150, 60, 0, 255))).all()


def test_mirror_board_and_crop(tmp_path):
    triangle(0).save(tmp_path / "a [1].png")
    options = ("mirror = true", "board = true", "crop = [0, 0.5, 1, 1]")
    given = ", ".join(['"a [1].png"', *(f'{{ file = "a*", {option} }}' for option in options)])
    plain, mirrored, board, cropped = (drawing.pixels for drawing in Drawings(tmp_path, pack(given)).known()[0][:4])
    assert np.array_equal(plain[:, ::-1], mirrored) and not np.array_equal(plain, mirrored)
    assert board[..., 3].min() == 255 and board[0, 0].tolist() == [255] * 4
    assert abs(len(cropped) - len(plain) / 2) < 2


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ('"b"', DataError, "t.toml: labels.warning.drawings: no drawing under .* matches 'b'"),
        ('"bad"', DataError, "bad.png: not a PNG"),
        ('"broken"', DataError, "broken.svg: not a PNG"),
        ('{ file = "a", flip = true }', PackError, "t.toml: each of labels.warning.drawings has an unknown key 'flip'"),
        ('{ file = "a", crop = [0, 0, 2, 1] }', PackError, "labels.warning.drawings: crop must be"),
    ],
)
def test_mistakes_name_their_place(tmp_path, given, error, message):
    (tmp_path / "bad.png").write_text("text")
    (tmp_path / "broken.svg").write_text("<svg")
    with pytest.raises(error, match=message):
        Drawings(tmp_path, pack(given)).known()


def test_new_numbers_are_typeset_from_given_digits():
    host = np.full((100, 100, 4), 255, np.uint8)
    host[30:70, 20:28, :3] = host[30:70, 50:80, :3] = 0  # a thin 1 and a wide 0
    hosts = [(host, 10)]
    for drawing in Typesetter(hosts)(hosts, 11, 5):
        inked = (drawing[50, :, 0] < 128).astype(int)
        assert 10 <= inked.sum() <= 20 and np.count_nonzero(np.diff(inked)) == 4
    assert Typesetter(hosts)(hosts, 12, 5) == []
