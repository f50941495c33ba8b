"""Do both back ends give x86's extractor outputs and certificates on the Pi's processors, under qemu?

    python benchmarks/arm.py --data GTSRB --signs 200

It needs Debian or Ubuntu with qemu-user-static. The first run unpacks an arm64 Python and its wheels into --root,
and changes nothing else. Emulation checks answers, never timings. Exits 1 if any answer differs.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

#: The Zero 2 W, the Pi 4 and the Pi 5, with the part numbers by which the runtimes choose their kernels.
PARTS = {"cortex-a53": "0xd03", "cortex-a72": "0xd08", "cortex-a76": "0xd0b"}
ROOT = Path.home() / ".cache" / "signproof" / "arm64"
WHEELS = ("numpy", "opencv-python-headless", "onnxruntime", "ai-edge-litert", "backports.strenum", "tomli")
SYSTEM_PYTHON = Path("/usr/bin/python3")


def prepare(root):
    if (root / "ready").exists():
        return
    python = SYSTEM_PYTHON.resolve().name
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("lists/partial", "archives/partial"):
            Path(scratch, folder).mkdir(parents=True)
        Path(scratch, "status").touch()
        settings = [f"Dir::State={scratch}", f"Dir::State::status={scratch}/status", f"Dir::Cache={scratch}"]
        settings += ["APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Sandbox::User=root"]
        apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in [*settings, "Debug::NoLocking=1"])]
        subprocess.check_call([*apt, "update"])
        subprocess.check_call([*apt, "install", "--download-only", "--no-install-recommends", python, "libstdc++6"])
        root.mkdir(parents=True, exist_ok=True)
        for package in Path(scratch, "archives").glob("*.deb"):
            subprocess.check_call(["dpkg", "-x", package, root])
    platforms = [f"--platform={name}_aarch64" for name in ("manylinux2014", "manylinux_2_27", "manylinux_2_28")]
    options = ["--no-deps", "--no-compile", "--only-binary=:all:", f"--python-version={python[6:]}", *platforms]
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--upgrade"]
    subprocess.check_call([*pip, f"--target={root}/wheels", *options, *WHEELS])
    # Compiling under emulation is slow, and bytecode is the same everywhere.
    sources = [root / "usr/lib" / python, root / "wheels/numpy"]
    subprocess.call([SYSTEM_PYTHON, "-m", "compileall", "-qq", "-x", "/tests?/|f2py|distutils", *sources])
    (root / "ready").write_text(python)


def answers(file, model):
    """Runs on both sides. Whole tensors are hashed, so that one level's difference anywhere shows."""
    import numpy as np

    from signproof.pipeline import Noise, Recognizer, Sticker

    found, crops = {}, list(np.load(file).values())
    for backend in ("onnx", "tflite"):
        reader = Recognizer.load(model, backend)
        guard, found[backend] = reader.guard, []
        for crop in crops:
            view = guard.view(crop, None)
            outputs = [view.crop, view.votes, guard.noise.evidence(view.crop), *guard.noise.bounds(crop, Noise(4))]
            reading = reader.read_view(view)
            found[backend].append(
                {
                    "extractors": hashlib.sha256(b"".join(output.tobytes() for output in outputs)).hexdigest(),
                    "certificates": [sorted(guard.certify(view, t)) for t in (Noise(4), Noise(8), Sticker(0.15))],
                    "reading": [reading.label, sorted(reading.allowed)],
                }
            )
    return found


def sample(data, count):
    import cv2
    import numpy as np

    from signproof.tools.scene import road_scene

    random = np.random.default_rng(0)
    if data:
        paths = sorted(path for path in data.rglob("*") if path.suffix in (".png", ".jpg", ".ppm"))
        return [cv2.imread(str(path)) for path in random.choice(paths, count, replace=False)]
    stop = road_scene()[126:174, 476:524]
    crops = [cv2.resize(stop, random.integers(18, 90, 2).tolist()) * random.uniform(0.15, 1.2) for _ in range(count)]
    return [random.normal(crop, 8).clip(0, 255).astype(np.uint8) for crop in crops]


def emulated(root, cpu, scratch, model):
    # onnxruntime crashes on import without this file.
    block = f"CPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {PARTS[cpu]}\n\n"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{block}" for n in range(os.cpu_count())))
    python = root / "usr/bin" / (root / "ready").read_text()
    command = ["qemu-aarch64-static", "-L", root, "-cpu", cpu, python, "-S", __file__, "--model", model]
    environment = {"PYTHONPATH": f"{root}/wheels:{scratch}", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [*command, "--answer", scratch / "crops.npz"], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{cpu}: exit {done.returncode}\n{done.stderr}")
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of sign crops (default: drawn ones)")
    parser.add_argument("--signs", type=int, default=200)
    parser.add_argument("--model", default="de")
    parser.add_argument("--cpu", choices=PARTS, action="append")
    parser.add_argument("--root", type=Path, default=ROOT)
    parser.add_argument("--prepare", action="store_true", help="only unpack the root")
    parser.add_argument("--answer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.answer:
        return print(json.dumps([os.uname().machine, answers(args.answer, args.model)]))
    prepare(args.root)
    if args.prepare:
        return 0
    import numpy as np

    from signproof import pipeline

    differing = 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "signproof").mkdir()
        (scratch / "signproof/pipeline").symlink_to(Path(pipeline.__file__).parent)
        np.savez(scratch / "crops.npz", *sample(args.data, args.signs))
        native = answers(scratch / "crops.npz", args.model)
        for cpu in args.cpu or PARTS:
            machine, found = emulated(args.root.resolve(), cpu, scratch, args.model)
            for backend, rows in found.items():
                pairs = list(zip(rows, native[backend], strict=True))
                same = {key: sum(ours[key] == theirs[key] for ours, theirs in pairs) for key in rows[0]}
                differing += sum(len(rows) - count for count in same.values())
                counts = ", ".join(f"{key} {count}/{len(rows)}" for key, count in same.items())
                print(f"{machine} {cpu} {backend}: the same {counts}", flush=True)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
