"""Boxes around a model's activations, from its weights alone: first cheap ones, then the tightest."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from starfree.core.budget import Budget
from starfree.core.transformer import Layer, Transformer
from starfree.interop.bounds import Box, Inexact, after_attention, after_mlp
from starfree.translate.weights_to_vectors import reachable_vectors


def candidate_boxes(model: Transformer, budget: Budget) -> Iterator[list[Box]]:
    """Each has a box before every layer and after the last. Raises Inexact if no boxes could serve."""
    boxes = [Box.around(model.W_E).plus(Box.around(model.positions[0]), "an embedding")]
    boxes += [_after(boxes[0], layer) for layer in model.layers[:1]]
    with contextlib.suppress(Inexact):
        for layer in model.layers[1:]:
            boxes.append(_after(boxes[-1], layer))
    if len(boxes) > len(model.layers):
        yield boxes
    yield [Box.around(vectors) for vectors in reachable_vectors(model, budget)]


def _after(box: Box, layer: Layer) -> Box:
    return after_mlp(after_attention(box, layer.attn), layer.mlp)
