"""One drive, written by ffmpeg in each form that cameras use."""

import hashlib
import os
import struct

import cv2
import numpy as np
import pytest
from makers import drive, ffmpeg, write_video

from signproof.pipeline import Recognizer, SourceError
from signproof.pipeline.frames.sources import Source

H264 = "-c:v libx264 -preset ultrafast -crf 14 -g 4 -pix_fmt yuv420p"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:crf=14:keyint=4:pools=none -pix_fmt yuv420p"
MJPEG = "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p"
SOUND = "-f lavfi -i sine=d=1.5 -map 1 -map 0 -map 1"


def coloured(matrix, tag, span):
    return f"-vf scale=out_color_matrix={matrix}:out_range={span} {H264} -colorspace {tag} -color_range {span}"


FORMS = {
    "h264.mp4": H264,
    "b-frames.MOV": f"{H264} -bf 2",
    "h264.mkv": H264,
    "live.mkv": f"{H264} -live 1",
    "h264.avi": H264,
    "h264.TS": H264,
    "fragments.mp4": f"{H264} -movflags frag_keyframe+empty_moov",
    "hevc.mp4": HEVC,
    "hevc.ts": HEVC,
    "mjpeg.avi": MJPEG,
    "mjpeg.mov": MJPEG,
    "h264-10-bit.mkv": f"{H264}10le",
    "hevc-10-bit.mov": f"{HEVC}10le",
    "601.mp4": coloured("bt601", "smpte170m", "tv"),
    "709.mp4": coloured("bt709", "bt709", "tv"),
    "709-full.mkv": coloured("bt709", "bt709", "pc"),
    "2020-10-bit.mp4": coloured("bt2020", "bt2020nc", "tv") + " -pix_fmt yuv420p10le",
    "late.mp4": f"{H264} -output_ts_offset 7",
    "late.mkv": f"{H264} -output_ts_offset 7",
    "clock-wraps.ts": f"{H264} -output_ts_offset 95442",
    "sound-and-data.mov": f"{SOUND} {H264} -timecode 01:00:00:00",
    "sound.mkv": f"{SOUND} {H264} -c:a pcm_s16le",
    "Поездка 行车 ñ.Mp4": H264,
    os.fsdecode(b"caf\xe9.mp4"): f"{H264} -metadata title=" + os.fsdecode(b"\xd0\xd0\xb3\xb5"),
}


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("de")


@pytest.fixture(scope="module")
def pictures():
    return drive()[12:]


@pytest.fixture(scope="module")
def made(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    (folder / "raw").write_bytes(np.array(pictures).tobytes())
    raw = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "640x400", "-r", 10, "-i", folder / "raw"]
    return lambda name, words: ffmpeg(*raw, *words.split(), folder / name)


def check(reader, path, pictures, end=0.7):
    sign, summary = reader.events(path)
    assert (sign.label, sign.start_s, sign.end_s, sign.frames_read) == ("stop", 0, end, 8)
    assert (summary.status, summary.frames) == ("complete", 8)
    assert np.abs(np.subtract(sign.box, reader.detect(pictures[sign.frame])[0].box)).max() <= 2
    # The wrong matrix or range moves the sign's red by 8 levels or more.
    x0, y0, x1, y1 = sign.box
    red = cv2.erode((pictures[sign.frame][y0:y1, x0:x1] == (48, 42, 178)).all(2).astype(np.uint8), None) > 0
    assert np.abs(np.median(sign.pixels[red], 0) - (48, 42, 178)).max() <= 4


@pytest.mark.parametrize("name", FORMS, ids=ascii)
def test_each_form_gives_the_same_sign(reader, made, pictures, name):
    check(reader, made(name, FORMS[name]), pictures)


@pytest.mark.parametrize(
    ("turn", "matrix"),
    [
        ("transpose=2", (0, 1, -1, 0)),
        ("transpose=1", (0, -1, 1, 0)),
        ("hflip,vflip", (-1, 0, 0, -1)),
        ("hflip", (-1, 0, 0, 1)),
        ("vflip", (1, 0, 0, -1)),
        ("transpose=0", (0, 1, 1, 0)),
    ],
)
def test_rotation_and_mirror_tags(reader, made, pictures, turn, matrix):
    path = made("turned.mp4", f"-vf {turn} {H264}")
    data, (a, b, c, d) = bytearray(path.read_bytes()), (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    check(reader, path, pictures)


def test_variable_frame_rate(reader, made, pictures):
    stamps = "-vf settb=1/1000,setpts=100*N+10*N*N -vsync passthrough -enc_time_base 1/1000"
    check(reader, made("uneven.mp4", f"{stamps} {H264}"), pictures, end=1.19)


def test_4k(reader, made):
    path = made("4k.mp4", f"-frames:v 3 -vf scale=3456:2160:flags=fast_bilinear,pad=3840:2160 {H264}")
    sign, summary = reader.events(path)
    assert (sign.label, sign.end_s, summary.status, sign.box[2] - sign.box[0] > 180) == ("stop", 0.2, "complete", True)


def test_exif_orientation(reader, scene, tmp_path):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    jpeg = cv2.imencode(".jpg", cv2.rotate(scene, cv2.ROTATE_90_COUNTERCLOCKWISE))[1].tobytes()
    (tmp_path / "a.JPG").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    sign, _ = reader.events(tmp_path / "a.JPG")
    assert sign.label == "stop" and np.abs(np.subtract(sign.box, (476, 126, 524, 174))).max() <= 3


def digests(path, threads):
    frames = []
    with pytest.raises(SourceError, match=r"damaged|cut"):
        for frame in Source(path, threads):
            frames.append((frame.number, frame.time, hashlib.sha256(frame.picture).digest()))
    return frames


@pytest.mark.parametrize("name", ["b-frames.MOV", "h264.mkv", "h264.TS", "hevc.mp4", "mjpeg.avi"])
def test_damage_is_reported_and_gives_the_same_pixels_on_any_number_of_threads(made, name):
    path = made(f"damaged-{name}", FORMS[name])
    data = bytearray(path.read_bytes())
    start, length = len(data) * 3 // 10, len(data) // 4
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    assert digests(path, 1) == digests(path, 4) != []


@pytest.mark.parametrize("name", ["h264.TS", "hevc.ts", "fragments.mp4", "live.mkv"])
def test_cut_files_that_declare_no_length(made, name):
    path = made(f"cut-{name}", FORMS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10 | 1])
    assert 3 <= len(digests(path, 2)) < 8


@pytest.mark.parametrize("name", ["huge.avi", "huge.mkv"])
def test_a_frame_past_the_limit_is_refused(reader, tmp_path, name):
    path = write_video(tmp_path / name, [np.zeros((16, 16, 3), np.uint8)], codec="mjpeg")
    # Only the frame's own header tells its size.
    path.write_bytes(path.read_bytes().replace(b"\xc0\0\x11\x08\0\x10\0\x10", b"\xc0\0\x11\x08\x30\0\x30\0"))
    (summary,) = reader.events(path)
    assert summary.status == "failed" and "limit of 8192x4320" in summary.error


def test_idle_frames_are_skipped_and_no_sign_is_lost_by_it(reader, pictures, tmp_path):
    empty = np.full_like(pictures[0], 90)
    path = write_video(tmp_path / "a.mkv", [empty] * 19 + pictures[:6] + [empty] * 17, [n / 30 for n in range(42)])
    runs = [list(reader.events(path, **options)) for options in ({}, {"workers": 3}, {"every_frame": True})]
    assert [(summary.frames, summary.frames_searched) for _, summary in runs] == [(42, 14), (42, 14), (42, 42)]
    assert runs[0][0].to_json() == runs[1][0].to_json()
    assert [(sign.start_s, sign.end_s, sign.frames_read) for sign, _ in runs] == [(0.633, 0.8, n) for n in (4, 4, 6)]
