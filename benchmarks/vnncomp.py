"""Do verify's verdicts on a VNN-COMP benchmark agree with Marabou's and with the published ones?

    python benchmarks/vnncomp.py acasxu/acasxu_instances.csv --published results_csv/*.csv --marabou venv/bin/Marabou

The list of instances has rows of network and property. Published results are VNN-COMP's, one file per tool; an
instance's published verdict is what most of those tools say. Exits 1 on any contradiction.
"""

import argparse
import csv
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from signproof.tools.verify import COUNTEREXAMPLE, PROVEN, TIMED_OUT, verify_property

VERDICTS = {"holds": PROVEN, "unsat": PROVEN, "violated": COUNTEREXAMPLE, "sat": COUNTEREXAMPLE}


def rows(path):
    return [[cell.strip() for cell in row] for row in csv.reader(path.read_text().splitlines()) if row]


def published(paths):
    votes = defaultdict(Counter)
    for _, network, unsafe, _, verdict, *_ in (row for path in paths for row in rows(path) if len(row) > 4):
        if verdict in VERDICTS:
            votes[Path(network).name, Path(unsafe).name][VERDICTS[verdict]] += 1
    return {instance: counts.most_common(1)[0][0] for instance, counts in votes.items()}


def marabou(program, network, unsafe, seconds):
    words = [program, network, unsafe, "--verbosity", "0", "--timeout", str(seconds)]
    lines = subprocess.run(words, capture_output=True, text=True).stdout.splitlines()
    return next((VERDICTS[line] for line in lines if line in VERDICTS), TIMED_OUT if "Timeout" in lines else "failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("instances", type=Path)
    parser.add_argument("--published", type=Path, nargs="*", default=[])
    parser.add_argument("--marabou", type=Path, help="the program that `pip install maraboupy` gives")
    parser.add_argument("--count", type=int, help="this many instances, at random (default: all)")
    parser.add_argument("--timeout", type=int, default=116, help="seconds for each tool (default: VNN-COMP's 116)")
    parser.add_argument("--method", default="auto")
    args = parser.parse_args()

    instances, known = rows(args.instances), published(args.published)
    random.Random(0).shuffle(instances)
    tools = {"signproof": lambda *files: verify_property(*files, args.timeout, args.method).verdict}
    if args.marabou:
        tools["Marabou"] = lambda *files: marabou(args.marabou, *files, args.timeout)
    counts, seconds, compared, contradicted = defaultdict(Counter), Counter(), Counter(), Counter()
    for row in instances[: args.count]:
        files = [args.instances.parent / name for name in row[:2]]
        verdicts, cells = {"published": known.get(tuple(file.name for file in files))}, []
        for name, tool in tools.items():
            start = time.monotonic()
            verdicts[name] = tool(*files)
            counts[name][verdicts[name]] += 1
            seconds[name] += (spent := time.monotonic() - start)
            cells.append(f"{name}: {verdicts[name]} ({spent:.1f} s)")
        ours = verdicts.pop("signproof")
        for name, verdict in verdicts.items():
            if {ours, verdict} <= {PROVEN, COUNTEREXAMPLE}:
                compared[name] += 1
                contradicted[name] += ours != verdict
        print(*row[:2], *cells, f"published: {verdicts['published']}", sep="  ", flush=True)
    for name in tools:
        print(f"{name}: {dict(counts[name])} in {seconds[name]:.0f} s")
    for name, count in compared.items():
        print(f"Against {name}: {contradicted[name]} contradictions in {count} instances that both settle")
    return int(any(contradicted.values()) or not compared)


if __name__ == "__main__":
    sys.exit(main())
