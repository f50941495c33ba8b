"""A timed run's summary, as tables."""

from __future__ import annotations

from typing import Any

from signproof.pipeline.timing import SHARES

from ..console import say, say_table


def say_report(record: dict[str, Any]) -> None:
    say(record["machine"])
    say("{source}, {size[0]}x{size[1]}, {mode}; {backend} on {provider}, threads: {threads}".format(**record))
    worst, comparison = record["worst_case"], record.get("comparison")
    rows = {f"  {stage}": times for stage, times in record["stages_ms"].items()} | {
        "capture to result": record["latency_ms"],
        "  the earlier run": comparison and comparison["latency_ms"],
        "  ratio to it": comparison and comparison["ratio"],
        "capture to event": record["event_latency_ms"],
        "first seen to sighting": record["sighting_delay_ms"],
        f"worst case, {worst['signs']} signs": worst["live_ms"],
        "  shedding": worst["shedding_ms"],
        "  all proven at once": worst["all_proven_ms"],
    }
    say()
    cells = [[name, *(f"{row[share]:8.2f}" for share in SHARES)] for name, row in rows.items() if row]
    say_table([["ms", *(f"{share:>8}" for share in SHARES)], *cells])
    say()
    bounds = [
        f"{name} needs {rule['frames_needed']} frames"
        if rule["bound_ms"] is None
        else f"{name} <= {rule['bound_ms']:g} ms"
        for name, rule in record["mlperf"].items()
    ]
    memory, heat, throttled = record["memory_mb"], record["temperature_c"], record["throttling"]
    growth = "" if memory["growth"] is None else f", growth {memory['growth']:+g} MB"
    lines = {
        "frames": "{frames} in {seconds:.1f} s, {fps:g} a second; {dropped} dropped ({dropped_percent:g}%)".format(
            **record
        ),
        "budget": "{budget_ms:g} ms, passed by {overruns} frames".format(**record),
        "99% sure": ", ".join(bounds),
        "smallest sign": record["smallest_sign_px"] and f"{record['smallest_sign_px']} px",
        "work shed": record["frames_shed"] and f"in {record['frames_shed']} frames",
        "memory": f"peak {memory['peak']:g} MB{growth}" if memory["peak"] else "not known",
        "CPU": f"{record['cpu_percent']:g}% of one core",
        "temperature": f"{heat['first']:.0f} C at first, {heat['max']:.0f} C at most" if heat else "no sensor",
        "throttling": throttled and (", ".join(throttled["since_boot"]) or "none") + " since boot",
        "the runs differ in": comparison and ", ".join(comparison["differs_in"]),
    }
    say_table([[name, text] for name, text in lines.items() if text])
