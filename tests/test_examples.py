import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from signproof.pipeline import Pack
from signproof.pipeline.bundle import PACK, SHIPPED
from signproof.tools.scene import road_scene

SCRIPT = Path(__file__).parents[1] / "examples" / "speed_warning.py"


def advised(model, speed_kmh, *sightings):
    records = [
        SimpleNamespace(type="sighting", id=id, label=label, certificates=[{label, "unknown", *others}])
        if label
        else SimpleNamespace(type="camera", state="lost")
        for id, label, *others in sightings
    ]
    return list(runpy.run_path(str(SCRIPT))["advice"](records, Pack.load(SHIPPED / model / PACK), lambda: speed_kmh))


def test_a_limit_holds_until_it_is_ended_corrected_or_lost_sight_of():
    signs = [(1, "speed-limit-80", "speed-limit-30"), (1, "speed-limit-30"), (2, "stop"), (3, "end-of-all-limits")]
    assert advised("de", 62, *signs, (4, "speed-limit-70"), (4, "unknown"), (5, "speed-limit-100"), (0, None)) == [
        "limit 80 km/h (not proven)",
        "limit 30 km/h (proven): SLOW DOWN from 62",
        "the limit of 30 km/h no longer holds",
        "limit 70 km/h (proven)",
        "the limit of 70 km/h no longer holds",
        "limit 100 km/h (proven)",
        "the camera is down, so the limit is not known",
    ]


def test_miles_are_not_taken_for_kilometres():
    assert advised("us", 62, (1, "speed-limit-45"), (2, "speed-limit-25")) == [
        "limit 45 mph (proven)",
        "limit 25 mph (proven): SLOW DOWN from 39",
    ]


def test_the_script_warns_of_a_drawn_limit(tmp_path):
    sign = np.zeros((240, 240, 3), np.uint8)
    for radius, colour in ((118, (40, 40, 200)), (90, (235, 235, 235))):
        cv2.circle(sign, (120, 120), radius, colour, -1)
    cv2.polylines(sign, [np.array([(62, 80), (112, 80), (80, 165)])], False, (25, 25, 25), 13)
    cv2.ellipse(sign, (152, 121), (24, 43), 0, 0, 360, (25, 25, 25), 13)
    picture, small = road_scene(side=30), cv2.resize(sign, (52, 52), interpolation=cv2.INTER_AREA)
    np.copyto(picture[124:176, 474:526], small, where=small.max(2, keepdims=True) > 20)
    cv2.imwrite(str(tmp_path / "road.png"), picture)
    words = [sys.executable, SCRIPT, tmp_path / "road.png", "--speed", "50", "--unit", "mph"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("limit 70 km/h") and "SLOW DOWN from 80" in done.stdout
