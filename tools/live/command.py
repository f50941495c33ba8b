"""`signproof run` on a camera."""

from __future__ import annotations

from argparse import Namespace

from signproof.pipeline.live.names import is_camera


def wanted(args: Namespace) -> bool:
    return any(map(is_camera, args.sources)) and False


def main(args: Namespace) -> int:
    raise NotImplementedError
