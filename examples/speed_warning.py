"""Warn of a speed limit that the car is above, while its sign is still ahead.

python examples/speed_warning.py /dev/video0 --speed 62 --unit km/h
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from signproof.pipeline import Pack, Recognizer, SignproofError

KMH = {"km/h": 1.0, "mph": 1.609344}


def advice(records: Iterable[Any], pack: Pack, speed_kmh: Callable[[], float]) -> Iterator[str]:
    # Each sign's latest label, since a nearer look may correct a sighting. The limit is the newest sign's word.
    signs: dict[int, str] = {}
    limit = None
    for record in records:
        if record.type == "summary" and record.error:
            sys.exit(record.error)
        if record.type == "camera" and record.state != "connected":
            signs, limit = {}, None
            yield "the camera is down, so the limit is not known"
        if record.type != "sighting":
            continue
        signs = dict(list((signs | {record.id: record.label}).items())[-100:])
        before, limit = limit, None
        for label in signs.values():
            limit = None if pack.ends_limit(label) else pack.limit(label) or limit
        if limit is None and before is not None:
            yield f"the limit of {before} {pack.speed_unit} no longer holds"
        elif limit is not None and (limit != before or pack.limit(record.label)):
            exact = [c - {"unknown"} == {record.label} for c in record.certificates if pack.limit(record.label)]
            speed = speed_kmh() / KMH[pack.speed_unit]
            warning = f": SLOW DOWN from {speed:.0f}" if round(speed) > limit else ""
            yield f"limit {limit} {pack.speed_unit} ({'proven' if exact and all(exact) else 'not proven'}){warning}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", help="a camera, or a file to replay as one")
    parser.add_argument("--model", default="de")
    parser.add_argument("--speed", type=float, required=True, help="stands in for the car's speedometer")
    parser.add_argument("--unit", choices=KMH, help="of --speed (default: the signs' own)")
    args = parser.parse_args()
    try:
        reader = Recognizer.load(args.model)
        speed = args.speed * KMH[args.unit or reader.pack.speed_unit]
        for line in advice(reader.events(args.source, replay=True), reader.pack, lambda: speed):
            print(line, flush=True)
    except SignproofError as fault:
        sys.exit(str(fault))


if __name__ == "__main__":
    main()
