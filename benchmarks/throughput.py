"""`signproof run` against decoding alone, and on ten times the footage.

    python benchmarks/throughput.py CLIP... [--seconds 60] [--files 1] [--rate 12M] [--scale 10] [-- RUN'S OPTIONS]

The clips are joined and looped into 1080p H.264 at 30 frames a second. Decoding alone is FFmpeg's, through PyAV on all
cores, with no conversion to BGR; it is timed before and after the run, and the faster is used. The run is the whole
command, start-up included. Memory is the peak of the largest process. This needs the ffmpeg program.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import av

from signproof.tools.cores import cores


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], check=True)


def footage(folder: Path, loop: Path, seconds: float, files: int) -> Path:
    folder.mkdir()
    ffmpeg("-stream_loop", -1, "-i", loop, "-t", seconds, "-c", "copy", folder / "0000.mp4")
    for number in range(1, files):
        os.link(folder / "0000.mp4", folder / f"{number:04}.mp4")
    return folder


def decode(folder: Path) -> float:
    start = perf_counter()
    for path in folder.iterdir():
        with av.open(str(path)) as container:
            codec = container.streams.video[0].codec_context
            codec.thread_type, codec.thread_count = "FRAME", cores()
            for _ in container.decode(video=0):
                pass
    return perf_counter() - start


def run(folder: Path, options: list[str]) -> dict[str, float]:
    start, words = perf_counter(), [sys.executable, "-m", "signproof.tools.cli", "run", str(folder), "--json", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        summaries = [record for record in map(json.loads, process.stdout or ()) if record["type"] == "summary"]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(words)} failed")
    figures = {name: sum(summary[name] for summary in summaries) for name in ("frames", "frames_searched", "signs")}
    seconds, cpu = perf_counter() - start, usage.ru_utime + usage.ru_stime
    return figures | {"seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2), "peak_mb": usage.ru_maxrss // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path, metavar="CLIP")
    parser.add_argument("--seconds", type=float, default=60, help="the length of each file")
    parser.add_argument("--files", type=int, default=1)
    parser.add_argument("--rate", default="12M", help="bits a second; dashcams write 10 to 20 million")
    parser.add_argument("--scale", type=int, default=10, help="how much more footage to try; 1 for none")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    with tempfile.TemporaryDirectory() as name:
        scratch, count = Path(name), len(args.clips)
        fill = "scale=1920:1080:force_original_aspect_ratio=increase,crop=1920:1080:iw-ow,setsar=1,framerate=30"
        graph = "".join(f"[{n}:v]{fill}[{n}v];" for n in range(count)) + "".join(f"[{n}v]" for n in range(count))
        encode = f"-c:v libx264 -preset superfast -bf 0 -g 30 -pix_fmt yuv420p -r 30 -b:v {args.rate}".split()
        inputs = [word for clip in args.clips for word in ("-i", clip)]
        ffmpeg(*inputs, "-filter_complex", f"{graph}concat={count}", *encode, scratch / "loop.mp4")
        folder = footage(scratch / "base", scratch / "loop.mp4", args.seconds, args.files)
        start, before, base, after = process_time(), decode(folder), run(folder, options), decode(folder)
        decoding, decoding_cpu = min(before, after), (process_time() - start) / 2
        shares = {
            "percent_of_decoding": decoding / base["seconds"],
            "percent_by_cpu": decoding_cpu / base["cpu_seconds"],
        }
        figures = {"cores": cores(), "decoding_seconds": round(decoding, 2), "footage": "base"} | base
        print(json.dumps(figures | {name: round(100 * share, 1) for name, share in shares.items()}), flush=True)
        for kind, longer, more in (("longer files", args.scale, 1), ("more files", 1, args.scale)) * (args.scale > 1):
            scaled = run(
                footage(scratch / kind, scratch / "loop.mp4", longer * args.seconds, more * args.files), options
            )
            ratios = {f"{name}_ratio": round(scaled[name] / base[name], 2) for name in ("seconds", "peak_mb")}
            print(json.dumps({"footage": kind} | scaled | ratios), flush=True)


if __name__ == "__main__":
    main()
