"""How much longer a formula is after compiling it and decompiling the weights.

    python benchmarks/readability.py [FORMULAS]

Size counts operators and atoms. Each result is also proved equal to its source.
"""

import random
import sys
import time
import warnings

import numpy as np

import starfree as sf
from starfree.core.dag import fold
from starfree.core.formula import args_of

BOOLEAN = ["!", *["&", "|", "xor", "->", "<->"] * 2]
PAST = ["Y", "WY", "O", "H", "since", "S"]
FUTURE = ["X", "WX", "F", "G", "until", "U", "R", "W"]
UNARY = {"!", "Y", "WY", "O", "H", "X", "WX", "F", "G"}
# An operator that looks past the end where the formula is read often simplifies away, so each is also left out.
GROUPS = {
    "ltl, all operators": BOOLEAN + PAST + FUTURE,
    "ltl, past operators": BOOLEAN + PAST * 2,
    "ltlf, all operators": BOOLEAN + PAST + FUTURE,
    "ltlf, future operators": BOOLEAN + FUTURE * 2,
}
ALPHABET = "abcd"


def random_text(rng, kinds, operators):
    if operators == 0:
        return rng.choice([*ALPHABET * 3, "first", "last", "MOD(2, 0)"])
    op = rng.choice(kinds)
    if op in UNARY:
        return f"{op}({random_text(rng, kinds, operators - 1)})"
    left = rng.randrange(operators)
    return f"({random_text(rng, kinds, left)}) {op} ({random_text(rng, kinds, operators - 1 - left)})"


def sizes(spec):
    """The size as printed, where a name is an atom, and with every name unfolded."""
    formula = spec.document.formula
    unfolded = fold([formula], args_of, lambda _, below: 1 + sum(below))
    return 1 + sum(len(part.args) for part in unfolded), unfolded[formula]


def main(count):
    warnings.simplefilter("ignore")
    for group, kinds in GROUPS.items():
        rng, prefix = random.Random(group), group.split(",")[0]
        ratios, seconds = [], 0.0
        for _ in range(count):
            source = sf.load(f"{prefix}:{random_text(rng, kinds, rng.randint(1, 10))}", alphabet=list(ALPHABET))
            model = sf.compile(source)
            start = time.process_time()
            back = sf.load("ltl:" + sf.convert(model, to="ltl"))
            seconds += time.process_time() - start
            assert sf.equivalent(back, source), source.name
            printed, unfolded = np.array(sizes(back)) / sizes(source)[1]
            ratios.append((printed, unfolded, source.name, back.text.split("\n", 1)[1].replace("\n", " ")))
        print(f"{group}: {count} formulas of 1 to 10 operators, {1000 * seconds / count:.0f} ms each to decompile")
        for column, name in enumerate(("as printed", "unfolded")):
            values = np.array([row[column] for row in ratios])
            figures = "  ".join(f"{share}% {np.percentile(values, share):.2f}" for share in (50, 90, 99, 100))
            print(f"  size over the source's, {name:10}  {figures}  above 3: {(values > 3).sum()}")
        for _, ratio, source, back in sorted(ratios, key=lambda row: -row[1])[:3]:
            print(f"  {ratio:.2f}  {source}\n        {back}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
