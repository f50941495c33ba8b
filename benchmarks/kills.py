"""Kill `signproof run --log` at random moments: the log must always open, and keep all that was reported as written.

    python benchmarks/kills.py --kills 200

A quarter of the kills come during start-up. After half of all, the file is also given what a power cut can leave
of an unsynced record: part of a line, or NULs. Exits 1 if a record is lost.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from signproof.pipeline.live.log import read_log
from signproof.tools.live.worst_case import crowd

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--kills", type=int, default=200)
args = parser.parse_args()
random.seed(0)

with tempfile.TemporaryDirectory() as scratch:
    picture, log, reported = Path(scratch, "signs.png"), Path(scratch, "log"), []
    cv2.imwrite(str(picture), crowd((640, 360))[:160, :320])
    words = [sys.executable, "-m", "signproof.tools.cli", "run", picture, "--loop", "--log", log, "--json"]
    for _ in range(args.kills):
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            early = random.random() < 0.25
            lines = [] if early else [process.stdout.readline() for _ in range(random.randint(1, 8))]
            time.sleep(random.uniform(0, 0.4 if early else 0.02))
            process.kill()
            lines += process.stdout.readlines()
        if process.returncode != -9:
            sys.exit(f"a run ended by itself, with status {process.returncode}")
        reported += [json.loads(line) for line in lines if line.endswith(b"\n")]
        for newest in sorted(log.glob("*.jsonl"))[-1:]:
            with newest.open("ab") as file:
                file.write(random.choice([b"", b"", b'{"type": "sigh', bytes(random.randint(1, 4096))]))
    kept = {record["seq"]: record | {"logged": True} for record in read_log(log)}

lost = sum(kept.get(record.get("seq")) != record for record in reported)
print(f"{args.kills} kills: {len(reported)} records reported as written, {lost} lost; the log holds {len(kept)}")
sys.exit(lost > 0 or not reported)
