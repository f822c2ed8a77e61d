"""How large a dense random model still reaches its minimal DFA: heads `j<i` and rightmost, width 16.

    python benchmarks/dense.py [--seeds N] [--budget MB] [--shape SYMBOLS,LAYERS,HEADS]... [--cpu-time]

Each model gets a fresh process. Each DFA is checked against the forward pass at every prefix of random strings, and
the exit status is 1 if one differs.
"""

import argparse
import os
import statistics
import sys

# The first two should take under 5 s each.
SHAPES = ("3,3,2", "4,2,2", "6,2,2", "7,2,2", "12,2,1", "16,1,2", "4,3,2", "3,4,2", "5,3,2", "8,2,2")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=float, metavar="MB")
    parser.add_argument("--shape", action="append", metavar="SYMBOLS,LAYERS,HEADS")
    parser.add_argument("--cpu-time", action="store_true", help="measure processor time, for a busy machine")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", BENCHMARK_CLOCK="process_time" if options.cpu_time else "perf_counter")

    from rows.measure import in_child
    from rows.report import seconds

    print("| Symbols | Layers | Heads | Reached | Median time | Longest | Most states | Most memory | Agrees |")
    print("| --- " * 9 + "|")
    sound = True
    for shape in options.shape or SHAPES:
        sizes = [int(size) for size in shape.split(",")]
        results = [
            in_child("", sys.executable, "rows.dense_side", sizes=sizes, seed=seed, megabytes=options.budget)
            for seed in range(options.seeds)
        ]
        if failed := [result.note for result in results if result.work is None]:
            sys.exit(f"{shape}: {failed[0]}")
        reached = [result for result in results if result.answer]
        agrees = all(result.answer["agrees"] for result in reached)
        sound &= agrees
        cells = [
            *sizes,
            f"{len(reached)} of {len(results)}",
            seconds(statistics.median(result.work for result in results)),
            seconds(max(result.work for result in results)),
            f"{max(result.answer['states'] for result in reached):,}" if reached else "",
            f"{max(result.megabytes or 0 for result in results):,.0f} MB",
            "" if not reached else "yes" if agrees else "NO",
        ]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return int(not sound)


if __name__ == "__main__":
    sys.exit(main())
