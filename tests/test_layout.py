import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from signproof.pipeline.settings import parse_toml

ROOT = Path(__file__).parents[1]
TOPS = ("pipeline", "export", "tools", "firmware_configs")
RUNTIME = {"numpy", "cv2", "av", "onnxruntime", "ai_edge_litert", "tflite_runtime", "tomli", "tomllib", "picamera2"}
TRAINING = {"signproof.pipeline", "torch", "onnx", "flatbuffers", "resvg_py", "tqdm", "PIL", "yaml"}


@pytest.mark.parametrize(
    ("folder", "allowed"), [("pipeline", RUNTIME), ("export", RUNTIME | TRAINING), ("firmware_configs", set())]
)
def test_imports_point_one_way(folder, allowed):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert node.level < len(path.relative_to(ROOT).parts), path
                names = [] if node.level else [node.module]
            for parts in (name.split(".") for name in names):
                name = ".".join(parts[:2]) if parts[0] == "signproof" else parts[0]
                assert name in allowed | sys.stdlib_module_names, f"{path} imports {name}"


def test_a_frame_passes_through_the_stages_in_one_direction():
    # The proof comes early, so that it can depend on no later stage. Detection takes its tone curve.
    stages = ["frames", "proof", "detection", "reading", "tracking", "footage", "live"]
    assert {path.parent.name for path in ROOT.glob("pipeline/*/__init__.py")} == set(stages)
    for index, stage in enumerate(stages):
        for path in (ROOT / "pipeline" / stage).glob("*.py"):
            nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
            imported = {node.module.split(".")[0] for node in nodes if node.level == 2}
            assert not imported & set(stages[index + 1 :]), path


def test_every_folder_is_packaged():
    packages = parse_toml((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [path.parent for top in TOPS for path in (ROOT / top).rglob("__init__.py")]
    assert set(packages) == {".".join(("signproof", *folder.relative_to(ROOT).parts)) for folder in folders}


def test_running_needs_no_torch_no_other_back_end_and_no_telemetry(photo, backend, tmp_path):
    script = f"""
import os, sys
from signproof.tools.cli import main
assert main(["run", {str(photo)!r}, "--backend", {backend!r}, "--out", "out"]) == 0
assert main(["demo", "--backend", {backend!r}]) == 0
loaded = {{"torch", "onnx", "onnxruntime", "ai_edge_litert"}} & set(sys.modules)
print(sorted(loaded), os.getenv("ORT_DISABLE_TELEMETRY"))
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == {"onnx": "['onnxruntime'] 1", "tflite": "['ai_edge_litert'] None"}[backend]


def test_shipped_bundles_are_small():
    for bundle in (ROOT / "pipeline" / "bundles").iterdir():
        assert sum(path.stat().st_size for path in bundle.iterdir()) < 5_000_000
