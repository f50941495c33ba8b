"""The commands that show and measure a bundle."""

from __future__ import annotations

from pathlib import Path

from .common import THREAT_SIZES, Commands, number


def declare(command: Commands) -> None:
    add = command("demo", "attack a drawn sign, and show V alone beside the guarded reading")
    add("--out", type=Path, default=Path("signproof-demo.png"), metavar="FILE", help="(default: %(default)s)")

    labelled = "GTSRB's folder or CSV file, a folder per label, or scenes with boxes"
    add = command("evaluate", "measure accuracy and certified shares on a labelled set", threats=THREAT_SIZES)
    add("data", type=Path, metavar="DATA", help=labelled)
    add("--drawings", action="store_true", help="DATA is the drawings' folder: read its held-out unknown signs")
    add("--signs", type=number(int, 1), help="use only this many crops, drawn at random")
    add(
        "--beside",
        action="append",
        metavar="BUNDLE",
        help="compare at the L2 threats; an unsmoothed one's V is attacked",
    )
    add("--jitter", type=number(float, 0, 0.4), default=0, help="move box edges by up to this share of the side")

    add = command(
        "audit", "attack a bundle on a labelled set, and fail if a certificate is broken", threats=THREAT_SIZES
    )
    add("data", type=Path, metavar="DATA", help="GTSRB's folder or CSV file, or a folder per label")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for audit.json and audit.html")
    add("--signs", type=number(int, 1), default=100, help="how many to draw at random (default: 100)")
    add("--labels", metavar="A,B", help="draw only signs with these labels")
    add("--steps", type=number(int, 1), default=30, help="of each gradient attack (default: 30)")
    add("--queries", type=number(int, 0), default=200, help="of each gradient-free attack (default: 200)")
    add("--stencils", type=Path, metavar="DIR", help="pictures of sticker shapes, white where the sticker is")
    add("--scenes", type=Path, metavar="DIR", help="GTSDB's folder or one like it, to attack the detector on")
    add("--seed", type=number(int, 0, 2**32), default=0, help="(default: 0)")
