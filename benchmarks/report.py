"""The report of a large archive, written and then used in Chromium.

    python benchmarks/report.py [--signs 20000] [--screenshot FILE.png]

The signs are one real record, given many labels, times and places along made-up trips.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from signproof.pipeline import UNKNOWN, Certificate, Recognizer
from signproof.pipeline.footage.route import Route
from signproof.tools.footage.outputs import Outputs
from signproof.tools.footage.store import REPORT, Store
from signproof.tools.scene import road_scene

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
#: Appended to the page. It times a filter, a turn of the page, and a click on the timeline.
PROBE = """<script>
const times = {load_ms: Math.round(performance.now())}, listed = [];
const timed = (name, act) => {
  const start = performance.now();
  act();
  document.body.offsetHeight;
  times[name] = Math.round(performance.now() - start);
  listed.push($("shown").textContent);
};
timed("filter_ms", () => { $("label").value = "stop"; $("label").onchange(); });
timed("timeline_click_ms", () => $("timeline").onclick({target: $("timeline"), offsetX: 300}));
timed("show_all_ms", () => $("all").click());
timed("map_click_ms", () => { const [x, y] = onMap(spots[0]); $("map").onclick({offsetX: x, offsetY: y}); });
$("all").click();
timed("last_page_ms", () => [...$("signs").querySelectorAll("button")].at(-1)?.click());
const last_id = [...$("signs").querySelectorAll("td:first-child")].at(-1).textContent;
document.title = JSON.stringify({...times, listed, last_id});
</script>"""


def write(folder: Path, count: int) -> None:
    de, random, store = Recognizer.load("de"), np.random.default_rng(0), Store(folder)
    cv2.imwrite(str(folder / "road.png"), road_scene())
    sign, summary = de.events(folder / "road.png")
    with store.claimed({}, {}), Outputs(store, de) as outputs:
        cv2.imwrite(str(folder / "crop.png"), sign.pixels)
        for first in range(0, count, 10):
            # Ten signs a one-minute file, and sixty files a trip, which is driven twice.
            trip, minute = divmod(first // 10, 60)
            name = f"card/2024{1 + trip // 28:02}{1 + trip % 28:02}_12{minute:02}00_F.mp4"
            if not minute:
                begun, random = name, np.random.default_rng(trip // 2)
                turns = random.uniform(0, 7) + random.normal(0, 0.03, 3601).cumsum()
                places = np.c_[np.cos(turns), 1.5 * np.sin(turns)].cumsum(0) / 1e4 + (48.1, 11.5)
                rows = np.c_[1.7e9 + np.arange(3601), places, np.degrees(turns) % 360]
            route, ids = Route("drive.gpx", rows, rows[60 * minute, 0]).during(60), range(first, min(first + 10, count))
            store.save_route(str(first), route, None)
            list(outputs.noted([], str(first)))
            for number in ids:
                label, time, alarm = str(random.choice(de.labels)), number % 10 * 6, bool(random.random() < 0.02)
                proofs = tuple(Certificate({UNKNOWN, *de.pack.family(label)}, threat) for threat in de.threats)
                event = replace(sign, id=number + 1, source=name, trip=begun, label=label, certificates=proofs)
                event = replace(event, overruled=alarm, frames_overruled=int(alarm), files={"crop": "crop.png"})
                outputs.add(replace(event, time_s=time, position=route.at(time)))
            outputs.add(replace(summary, source=name, trip=begun, seconds=60, signs=len(ids), gps=route.origin))


def chromium(page: Path, *flags: str) -> str:
    flags += (*(f"--{flag}" for flag in FLAGS.split()), "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0))
    flags += ("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'browser'}")
    words = ["chromium", *flags, "--window-size=1250,2000", page.as_uri()]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--signs", type=int, default=20_000)
    parser.add_argument("--screenshot", type=Path, metavar="FILE.png")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        start, page, probed = perf_counter(), Path(name, REPORT), Path(name, "probed.html")
        write(Path(name), args.signs)
        figures = {"writing_seconds": round(perf_counter() - start, 1), "mb": round(page.stat().st_size / 1e6, 1)}
        probed.write_text(page.read_text(encoding="utf-8") + PROBE, encoding="utf-8")
        (title,) = re.findall("<title>(.*)</title>", chromium(probed, "--dump-dom"))
        print(json.dumps({"signs": args.signs} | figures | json.loads(title)))
        if args.screenshot:
            chromium(page, f"--screenshot={args.screenshot.absolute()}")


if __name__ == "__main__":
    main()
