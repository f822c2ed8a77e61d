"""A model as the steps that write to its residual stream: the embedding, each attention and each MLP."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from starfree.core.arrays import Bools
from starfree.core.transformer import Transformer

Part: TypeAlias = Literal["embedding", "attention", "MLP"]


@dataclass(frozen=True, eq=False)
class Stage:
    layer: int  # −1 for the embedding
    part: Part
    labels: list[str]  # [dimension], once this stage has run
    by_head: list[list[int]]  # the dimensions that each head alone writes
    by_no_head: list[int]  # the other dimensions that it writes

    @property
    def title(self) -> str:
        return self.part if self.layer < 0 else f"layer {self.layer} {self.part}"

    @property
    def written(self) -> list[int]:
        return [index for own in (*self.by_head, self.by_no_head) for index in own]


def stages(model: Transformer) -> Iterator[Stage]:
    """What a stage writes is read off the weights, so every string gets the same rows."""
    relabelled: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for start, dimension, text in model.labels.dimensions:
        relabelled[max(start, 0)][dimension] = text
    labels = [""] * model.width
    for number, (layer, part, writers) in enumerate(_writers(model)):
        for dimension, text in relabelled[number].items():
            labels[dimension] = text
        if writers is None:
            continue
        written = np.asarray(writers.any(axis=0)) | (model.norm == "post" and layer >= 0)
        # A head that someone has ablated writes nothing, and its dimension is then worth a look.
        written[[dimension for dimension, text in relabelled[number].items() if text]] = True
        own = writers & (writers.sum(axis=0) == 1) & (part == "attention" and model.norm != "post")
        by_head = [np.flatnonzero(row).tolist() for row in own] if part == "attention" else []
        yield Stage(layer, part, labels.copy(), by_head, np.flatnonzero(written & ~own.any(axis=0)).tolist())


def _writers(model: Transformer) -> Iterator[tuple[int, Part, Bools | None]]:
    """For every stage that `Labels` counts, [writer, dimension], or None if the model leaves the stage out."""
    inputs = [model.W_E, *model.positions, *(predicate.vector[None] for predicate in model.predicates)]
    yield -1, "embedding", np.stack([table.any(axis=0) for table in inputs])
    for index, layer in enumerate(model.layers):
        attn, mlp = layer.attn, layer.mlp
        yield index, "attention", np.asarray(attn.W_O.any(axis=1)) if attn else None
        yield index, "MLP", np.stack([mlp.W_out.any(axis=0), mlp.b_out != 0]) if mlp else None
