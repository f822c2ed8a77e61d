"""Time and peak memory at a usual size and at ten times it: the length, the formula and the number of states.

    python benchmarks/scaling.py [--only WORD] [--cpu-time]

Each measurement gets a fresh process. Memory is that process's peak, with the interpreter and the input in it.
"""

import argparse
import os
import sys


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", metavar="WORD", help="run the rows whose titles have this word")
    parser.add_argument("--cpu-time", action="store_true", help="measure processor time, for a busy machine")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", BENCHMARK_CLOCK="process_time" if options.cpu_time else "perf_counter")

    from rows.measure import in_child
    from rows.report import seconds
    from rows.scaling_side import JOBS

    def cell(result):
        return result.note if result.work is None else f"{seconds(result.work)}, {result.megabytes or 0:,.0f} MB"

    print("| Work | n | At n | At 10 n | Time grows |")
    print("| --- " * 5 + "|")
    sound = True
    for title, (size, _) in JOBS.items():
        if options.only in title:
            small, large = (
                in_child("", sys.executable, "rows.scaling_side", title=title, n=n) for n in (size, 10 * size)
            )
            growth = f"{large.work / small.work:.1f}×" if small.work and large.work else ""
            wrong = small.answer is False or large.answer is False
            sound &= not wrong
            print(
                f"| {title} | {size:,} | {cell(small)} | {cell(large)} | {'WRONG' if wrong else growth} |", flush=True
            )
    return int(not sound)


if __name__ == "__main__":
    sys.exit(main())
