"""The three decisions that a transformer's language rests on: which vectors are equal, how scores are ordered,
and which logits are negative.

Floats decide where their error bounds leave no doubt, and exact numbers decide the rest. No tolerance ever does.
"""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from starfree.core.arrays import Floats, Ints, renumber, renumber_rows, smallest
from starfree.exact.recipes import Numbers
from starfree.exact.surds import TooClose, nearest_float, sign
from starfree.exact.vectors import DOUBLE_ROUNDOFF, SINGLE_ROUNDOFF, Vectors, dot_products

_CHUNK_SCORES = 1 << 21


@dataclass
class Margins:
    """How narrowly the decisions so far went."""

    score_gap: float = math.inf  # the smallest difference between unequal scores of one query
    logit: float = math.inf  # the smallest |logit|
    float32_safe: bool = True  # false if rounding to float32 could, at worst, change one of them


def distinct(vectors: Vectors, margins: Margins | None = None) -> tuple[Ints, Ints]:
    """Number the rows as `renumber` does. Rows that share a number are exactly equal.

    Equal rows may get two numbers if their equality is beyond proof, which is safe: `rank_scores` looks again.
    """
    numbers, examples = _distinct_inexact(vectors) if vectors.inexact else renumber_rows(vectors.floats + 0.0)
    if margins and vectors.error is not None:
        merged = np.bincount(numbers)[numbers] > 1
        if vectors.error[merged].any():
            margins.float32_safe = False  # equal by two roads, which may round differently
    return numbers, examples


def _distinct_inexact(vectors: Vectors) -> tuple[Ints, Ints]:
    # Equal rows have overlapping intervals along any direction, so only those that do need a closer look.
    width = vectors.floats.shape[1]
    direction = np.sqrt(np.arange(2, width + 2) + math.pi)
    along = vectors.floats @ direction
    radius = (vectors.radius + width * DOUBLE_ROUNDOFF * np.abs(vectors.floats)) @ direction
    order = np.argsort(along)
    apart = np.diff(along[order]) > radius[order[1:]] + radius[order[:-1]]
    suspects = order[~(np.append(True, apart) & np.append(apart, True))]
    same_as = np.arange(len(vectors))
    if len(suspects):
        first: dict[tuple[Any, ...], int] = {}
        try:
            exact = vectors.recipe.rows(suspects)
        except TooClose:
            return same_as, same_as
        same_as[suspects] = [first.setdefault(tuple(row), i) for row, i in zip(exact, suspects.tolist(), strict=True)]
    return renumber(same_as)


def rank_scores(queries: Vectors, keys: Vectors, margins: Margins) -> Ints:
    """[query, key]: how many distinct scores of that query lie below this one."""
    ranks = np.empty((len(queries), len(keys)), dtype=np.min_scalar_type(len(keys)))
    step = max(1, _CHUNK_SCORES // len(keys))
    for start in range(0, len(queries), step):
        rows = np.arange(start, min(start + step, len(queries)))
        ranks[rows] = _rank_some(queries.take(rows) if step < len(queries) else queries, keys, margins)
    return ranks


def _rank_some(queries: Vectors, keys: Vectors, margins: Margins) -> Ints:
    scores, error, exact = dot_products(queries, keys)
    order = scores.argsort(axis=1)
    each_query = np.arange(len(queries))[:, None]
    ordered = scores[each_query, order]
    gaps = ordered[:, 1:] - ordered[:, :-1]
    rises = gaps > 0
    if error is not None:
        error = error[each_query, order]
        indifferent = ~(queries.floats.any(axis=1) | queries.roundoffs.any(axis=1))  # a zero query ties all keys
        if not (gaps > (error[:, 1:] + error[:, :-1]) * SINGLE_ROUNDOFF)[~indifferent].all():
            margins.float32_safe = False
        if not exact:
            # The largest error of a query's scores bounds them all, so a clear gap parts all that lie on its sides.
            unclear = ~(gaps > 2 * error.max(axis=1, keepdims=True) * DOUBLE_ROUNDOFF)
            gaps[indifferent], unclear[indifferent] = 0, False
            _settle(queries, keys, order, gaps, unclear)
            rises = gaps > 0
    margins.score_gap = min(margins.score_gap, float(gaps.min(initial=math.inf, where=rises)))
    ranks = np.zeros(scores.shape, dtype=np.intp)
    ranks[each_query, order[:, 1:]] = rises.cumsum(axis=1)
    return smallest(ranks, len(keys))


def _settle(queries: Vectors, keys: Vectors, order: Ints, gaps: Floats, unclear: Any) -> None:
    """Sort exactly each run of keys that unclear gaps join, and correct `order` and `gaps`."""
    asking = np.flatnonzero(unclear.any(axis=1))
    if not len(asking):
        return
    involved = np.unique(np.concatenate([order[:, 1:][unclear], order[:, :-1][unclear]]))
    exact_keys: Numbers = keys.recipe.rows(involved)
    by_score = functools.cmp_to_key(lambda a, b: sign(a[0] - b[0]))  # type: ignore[index]
    for row, query in zip(asking, queries.recipe.rows(asking), strict=True):
        edges = np.flatnonzero(np.diff(unclear[row], prepend=False, append=False))
        for first, last in edges.reshape(-1, 2):
            run = order[row, first : last + 1]
            scores = exact_keys[np.searchsorted(involved, run)] @ query
            ordered, order[row, first : last + 1] = zip(
                *sorted(zip(scores, run, strict=True), key=by_score), strict=True
            )
            gaps[row, first:last] = [
                nearest_float(above - below, queries.exponent + keys.exponent)
                for below, above in itertools.pairwise(ordered)
            ]


def settled_logits(logits: Vectors, margins: Margins) -> Floats:
    """The logits as floats, each with the sign of the true one. `margins` records the first output."""
    floats = logits.floats + 0.0
    if logits.inexact:
        rows, outputs = np.nonzero(~(np.abs(floats) > logits.radius))
        if len(rows):
            exact = logits.recipe.rows(rows)[np.arange(len(rows)), outputs]
            floats[rows, outputs] = [nearest_float(number, logits.exponent) for number in exact]
    verdicts, error = np.abs(floats[:, 0]), logits.roundoffs[:, 0]
    margins.logit = min(margins.logit, float(verdicts.min(initial=math.inf)))
    if not ((verdicts > error * SINGLE_ROUNDOFF) | (error == 0)).all():
        margins.float32_safe = False
    return floats
