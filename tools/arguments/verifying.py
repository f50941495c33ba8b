"""`verify` and `shatter`."""

from __future__ import annotations

from pathlib import Path

from .common import Commands, number


def declare(command: Commands) -> None:
    add = command("verify", "settle what a certificate leaves open, or a VNN-LIB property", threats="noise:4")
    add("source", type=Path, metavar="SOURCE", help="a picture, a labelled set's folder or CSV file, or an ONNX file")
    add("property", type=Path, nargs="?", metavar="PROPERTY", help="for an ONNX file, its VNN-LIB property")
    add("--box", metavar="X0,Y0,X1,Y1", help="the sign in the picture, or `all` (default: every sign detected)")
    add("--claim", choices=("family", "label"), default="family", help="what must not change (default: family)")
    add("--method", choices=("auto", "branch", "milp"), default="auto", help="the solver (default: auto, for both)")
    add("--timeout", type=number(float, 0.001), default=60, metavar="S", help="seconds for each answer (default: 60)")
    add("--signs", type=number(int, 1), default=100, help="how many open signs to draw from a set (default: 100)")
    add("--seed", type=number(int, 0, 2**32), default=0, help="for that draw (default: 0)")
    add("--out", type=Path, metavar="DIR", help="a folder for the counterexamples")

    add = command("shatter", "compute VC dimensions with and without an adversary, and the signs needed", model=False)
    add("file", type=Path, nargs="?", metavar="FILE", help="a TOML file of hypotheses, or of points for halfspaces")
    add("--linear", type=number(int, 0, 10**9), metavar="N", help="instead of a file, a linear head on N features")
    add(
        "--size", type=number(int, 0, 64), metavar="N", help="count patterns on up to N points (default: dimension + 1)"
    )
    add("--margin", type=number(float, 1e-6, 0.999), default=0.05, help="to trust accuracy to (default: 0.05)")
    add("--failure", type=number(float, 1e-300, 0.999), default=0.05, help="the bound's own chance (default: 0.05)")
    add("--signs", type=number(int, 1, 10**15), metavar="N", help="also give the margin that N independent signs earn")
    add("--json", action="store_true", help="write JSON Lines to standard output")
