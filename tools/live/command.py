"""`signproof run` on a camera."""

from __future__ import annotations

from argparse import Namespace

from signproof.pipeline import InputError
from signproof.pipeline.live.names import is_camera, means_camera

_CAMERA_OPTIONS = ("seconds", "wait", "log", "mqtt", "preview")
_FILE_OPTIONS = ("video", "boxes", "every_frame", "gps", "gps_offset", "jobs", "cluster")


def wanted(args: Namespace) -> bool:
    return _is_live(args) or args.device is not None or any(getattr(args, key) for key in _CAMERA_OPTIONS)


def main(args: Namespace) -> int:
    from .profile import settle

    if not _is_live(args):
        from ..commands import run

        for key in _CAMERA_OPTIONS:
            if getattr(args, key):
                raise InputError(f"--{key} is for a camera; to play a file as one, add --replay")
        # A recording has no deadline, so the profile gives only its model and how to run it.
        settle(args, args.sources[0])
        args.device = None
        return run.main(args)
    if len(args.sources) > 1:
        raise InputError("a run watches one camera, or replays one file or folder; start a run for each")
    for key in _FILE_OPTIONS:
        if getattr(args, key):
            raise InputError(
                f"--{key.replace('_', '-')} is for recorded files, and cannot be used with a camera or --replay"
            )
    from .session import watch_camera

    return watch_camera(args, settle(args, args.sources[0]))


def _is_live(args: Namespace) -> bool:
    return bool(args.replay or args.loop or any(is_camera(name) or means_camera(name) for name in args.sources))
