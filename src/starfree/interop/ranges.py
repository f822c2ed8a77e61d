"""Boxes around a model's activations, from its weights alone, by three methods in order of cost.

Intervals forget which dimensions go together, so they widen with every layer. Tables of the few signals that each
dimension depends on keep what holds within a position. The reachable vectors are exact, but may be too many.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from starfree.core.arrays import Floats
from starfree.core.budget import Budget
from starfree.core.builder import ProgramBuilder
from starfree.core.program import Signal
from starfree.core.transformer import Layer, Transformer
from starfree.exact.network import heads_side_by_side
from starfree.interop.bounds import Box, Inexact, after_attention, after_mlp
from starfree.translate.quantities import Algebra, NotSparse, Quantity, Term
from starfree.translate.weights_to_vectors import reachable_vectors

_MAX_INLINE_CELLS = 64  # a dimension with a larger table becomes a signal of its own
_MAX_VALUES = 16  # a dimension with more is not what tables are good for
_OPERATIONS, _OPERATIONS_PER_HEAD = 100_000, 1_000  # the work after which tables give up


def candidate_boxes(model: Transformer, budget: Budget) -> Iterator[list[Box]]:
    """Each has a box before every layer and after the last. Raises Inexact if no boxes could serve."""
    boxes = [Box.around(model.W_E).plus(Box.around(model.positions[0]), "an embedding")]
    boxes += [_after(boxes[0], layer) for layer in model.layers[:1]]  # every method starts from this same box
    with contextlib.suppress(Inexact):
        for layer in model.layers[1:]:
            boxes.append(_after(boxes[-1], layer))
        yield boxes
    with contextlib.suppress(NotSparse):
        yield list(_Tables(model).boxes())
    yield [Box.around(vectors) for vectors in reachable_vectors(model, budget)]


def _after(box: Box, layer: Layer) -> Box:
    return after_mlp(after_attention(box, layer.attn), layer.mlp)


class _Tables:
    """Lets each head fetch any value that it might find, whatever the scores and the other heads do."""

    def __init__(self, model: Transformer) -> None:
        self._model = model
        self._algebra = Algebra(ProgramBuilder(model.alphabet), _OPERATIONS + _OPERATIONS_PER_HEAD * len(model.heads))
        self._residual: list[Quantity] = [[] for _ in range(model.width)]
        self._values = np.zeros((_MAX_VALUES, model.width))  # those that each dimension can hold, with repeats

    def boxes(self) -> Iterator[Box]:
        for table in (self._model.W_E, *self._model.positions):
            row = Signal(size=len(table))
            for dimension in np.flatnonzero(table.any(axis=0)):
                self._add(dimension, [Term((row,), table[:, dimension].astype(float))])
        yield Box.around(self._values)
        for layer in self._model.layers:
            if attn := layer.attn:
                values = self._affine(self._residual, heads_side_by_side(attn.W_V), attn.b_V.ravel())
                self._write(list(map(self._fetched, values)), np.concatenate(attn.W_O), np.zeros(self._model.width))
            if mlp := layer.mlp:
                neurons = map(self._algebra.relu, self._affine(self._residual, mlp.W_in, mlp.b_in))
                self._write(list(neurons), mlp.W_out, mlp.b_out)
            yield Box.around(self._values)

    def _affine(self, inputs: list[Quantity], matrix: Floats, biases: Floats) -> Iterator[Quantity]:
        for column, bias in zip(matrix.T, biases, strict=True):
            yield self._algebra.combine(((column[index], inputs[index]) for index in np.flatnonzero(column)), bias)

    def _fetched(self, value: Quantity) -> Quantity:
        numbers = np.union1d(self._algebra.evaluate(value).cells, [0])
        return [Term((Signal(size=len(numbers)),), numbers)]

    def _write(self, inputs: list[Quantity], matrix: Floats, biases: Floats) -> None:
        changed = np.flatnonzero(matrix.any(axis=0) | (biases != 0))
        for dimension, added in zip(changed, self._affine(inputs, matrix[:, changed], biases[changed]), strict=True):
            self._add(dimension, added)

    def _add(self, dimension: int, added: Quantity) -> None:
        algebra = self._algebra
        term = algebra.evaluate(algebra.combine([(1, self._residual[dimension]), (1, added)]))
        values = np.unique(term.cells)
        if len(values) > _MAX_VALUES:
            raise NotSparse
        self._residual[dimension] = [algebra.collapsed(term) if term.cells.size > _MAX_INLINE_CELLS else term]
        self._values[:, dimension] = np.resize(values, _MAX_VALUES)
