"""The `signproof` command. Each subcommand's module is imported only when it runs."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from .arguments import device, measuring, running, training, verifying
from .arguments.common import Commands

_TRAINING_MODULES = ("torch", "onnx", "resvg_py", "PIL", "tomlkit", "scipy", "ai_edge_litert", "flatbuffers")


class _Version(argparse.Action):
    """Looked up only when asked for, since that takes a tenth of a short run."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"signproof {version('signproof')}")
        parser.exit()


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="signproof", description="Read traffic signs, with a proof for each.")
    top.add_argument("--version", action=_Version, nargs=0, help="show the release and exit")
    commands = Commands(top, words)
    for group in (running, device, measuring, verifying, training):
        group.declare(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for success, 1 for a failed or partly read source or a missed budget, 2 for wrong usage."""
    words = sys.argv[1:] if argv is None else list(argv)
    args = _parser(words).parse_args(words)
    # OpenCV reads this on import.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    if argv is None:
        # The process is ours. Searching the libraries' objects for cycles, as they load and again at exit, would take
        # a tenth of a short run.
        gc.disable()
        atexit.register(gc.freeze)
    from signproof.pipeline import InputError, SignproofError

    from .console import complain, install_command

    try:
        command = importlib.import_module(f"{__package__}.commands.{args.command}")
        if argv is None:
            gc.freeze()
            gc.enable()
        return int(command.main(args))
    except SignproofError as fault:
        complain(str(fault))
        return 2 if isinstance(fault, InputError) else 1
    except ModuleNotFoundError as fault:
        if fault.name not in _TRAINING_MODULES:
            raise
        complain(f"`{args.command}` needs {fault.name}: run {install_command('train')}")
    except BrokenPipeError:
        # The reader has gone. Without this, Python fails again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as fault:
        complain(f"{fault.filename}: {fault.strerror}" if fault.filename else str(fault))
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    return 1


if __name__ == "__main__":
    sys.exit(main())
