import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import program

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "arm.py"


def test_three_emulated_processors_give_this_ones_answers():
    if not program("qemu-aarch64-static") or not (runpy.run_path(str(SCRIPT))["ROOT"] / "ready").exists():
        pytest.skip("needs qemu-user-static, and python benchmarks/arm.py --prepare")
    done = subprocess.run([sys.executable, SCRIPT, "--signs", "4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == 6 and all(line.startswith("aarch64") and line.count("4/4") == 3 for line in lines)
