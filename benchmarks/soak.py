"""Half an hour of 1080p at 30 frames a second: p99 under 33 ms, under 1% dropped, under 200 MB and not growing.

    python benchmarks/soak.py drive.mp4 --minutes 30 --plot soak.png

The clip is scaled to 1080p30 H.264, and replayed in a loop by `signproof bench`. With --rtsp it is served by
MediaMTX on loopback, so that decoding counts in each frame's latency too. Exits 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import SIGNPROOF, free_port, rtsp_camera

#: Growth within this is the allocator's noise.
GROWTH_MB = 2

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("clip", type=Path)
parser.add_argument("--minutes", type=float, default=30)
parser.add_argument("--rtsp", action="store_true")
args, for_bench = parser.parse_known_args()

with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    once, source = folder / "once.mp4", folder / "1080p.mp4"
    shape = "scale=1920:1080:force_original_aspect_ratio=increase,crop=1920:1080,fps=30"
    coding = ["-c:v", "libx264", "-preset", "superfast", "-bf", "0", "-g", "30", "-b:v", "10M", "-pix_fmt", "yuv420p"]
    ffmpeg = ["ffmpeg", "-v", "error"]
    subprocess.run([*ffmpeg, "-i", args.clip, "-t", "60", "-an", "-vf", shape, *coding, once], check=True)
    # Opening the file again is no part of a camera's work, so a short clip is first repeated to three minutes.
    subprocess.run([*ffmpeg, "-stream_loop", "-1", "-i", once, "-t", "180", "-c", "copy", source], check=True)
    if args.rtsp:
        source = stack.enter_context(rtsp_camera(folder, free_port(), source))[1]
    words = [*SIGNPROOF, "bench", source, "--paced", "--seconds", str(60 * args.minutes), "--json", *for_bench]
    summary = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)

del summary["timeline"]
print(json.dumps(summary))
p99, dropped, memory = summary["latency_ms"]["p99"], summary["dropped_percent"], summary["memory_mb"]
targets = {
    f"p99 {p99} ms over {summary['frames']} frames": p99 < 33,
    f"{dropped}% dropped": dropped < 1,
    f"peak {memory['peak']} MB": memory["peak"] < 200,
    f"growth {memory['growth']} MB": memory["growth"] <= GROWTH_MB,
}
for figure, met in targets.items():
    print("met   " if met else "MISSED", figure)
sys.exit(not all(targets.values()))
