"""How long a frozen or killed RTSP server takes to be noticed, and to be read again once it is back.

    python benchmarks/outage.py --trials 5

It needs MediaMTX and FFmpeg. Exits 1 if an outage takes more than 2 s to be reported.
"""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import PASSWORD, free_port, rtsp_camera, running
from makers import drive, write_video

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--trials", type=int, default=5)
args = parser.parse_args()
times = {"frozen, to report": [], "killed, to report": [], "back, to first frame": []}


def timed(name, **fields):
    start = time.monotonic()
    run.until(**fields)
    times[name].append(time.monotonic() - start)


with tempfile.TemporaryDirectory() as scratch:
    folder, port = Path(scratch), free_port()
    clip = write_video(folder / "drive.mp4", drive())
    with running(f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/road", "--wait") as run:
        run.until(state="lost")
        for trial in range(2 * args.trials):
            with rtsp_camera(folder, port, clip) as (server, _):
                timed("back, to first frame", state="connected")
                time.sleep(1)
                server.send_signal(signal.SIGSTOP if trial % 2 else signal.SIGKILL)
                timed("frozen, to report" if trial % 2 else "killed, to report", type="camera")

for name, seconds in times.items():
    print(f"{name}: at most {max(seconds):.2f} s in {len(seconds)} trials")
sys.exit(max(times["frozen, to report"] + times["killed, to report"]) > 2)
