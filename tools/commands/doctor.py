"""`signproof doctor`."""

from __future__ import annotations

from argparse import Namespace

from signproof.pipeline import Summary

from ..console import say, say_json
from ..live.checks import examine
from ..live.profile import settle


def main(args: Namespace) -> int:
    profile = settle(args, args.source)
    faults = 0
    for finding in examine(args, profile):
        faults += finding.status == "fault"
        if args.json:
            say_json({"type": "check", "format_version": Summary.format_version} | finding._asdict())
            continue
        say(f"{finding.status:8}{finding.name:12}{finding.detail}")
        if finding.fix:
            say(f"{'':20}fix: {finding.fix}")
    return int(faults > 0)
