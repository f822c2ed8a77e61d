"""Pads weights with zeros, which changes nothing that they compute."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from starfree.core.arrays import Floats
from starfree.core.transformer import Layer, Mlp, SelfAttention, Transformer


def padded(array: Floats, *shape: int) -> Floats:
    """A float64 copy, with zeros added at the end of each axis."""
    result = np.zeros(shape)
    result[tuple(map(slice, array.shape))] = array
    return result


def widen(model: Transformer, width: int) -> Transformer:
    """A model without norms, with further residual dimensions that nothing reads or writes yet."""

    def attention(attn: SelfAttention) -> SelfAttention:
        count, d_v = attn.b_V.shape
        queries, keys, values = (padded(w, count, width, w.shape[2]) for w in (attn.W_Q, attn.W_K, attn.W_V))
        return replace(attn, W_Q=queries, W_K=keys, W_V=values, W_O=padded(attn.W_O, count, d_v, width))

    def network(mlp: Mlp) -> Mlp:
        hidden = len(mlp.b_in)
        return Mlp(
            padded(mlp.W_in, width, hidden), mlp.b_in, padded(mlp.W_out, hidden, width), padded(mlp.b_out, width)
        )

    return replace(
        model,
        W_E=padded(model.W_E, len(model.W_E), width),
        positions=tuple(padded(table, len(table), width) for table in model.positions),
        layers=tuple(
            Layer(part.attn and attention(part.attn), part.mlp and network(part.mlp)) for part in model.layers
        ),
        W_U=padded(model.W_U, width, len(model.outputs)),
    )


def single(array: Floats) -> Floats:
    """The array as a weights file of float32 wants it."""
    return np.ascontiguousarray(array, dtype=np.float32)
