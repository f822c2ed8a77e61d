"""Text that a page, a picture or a terminal might take for something else."""

import numpy as np
from oracles import write_model

AWKWARD = ["<b>", '"', "</script>", "[red]", "=1+1", "&amp;", "<!--", "{{7*7}}", "\x1b[31m", "\n", "\u202e"]


def relabelled_model(folder):
    """A weights file with such symbols, labels and output names. It accepts if the first symbol is the third."""
    tensors = {
        "embed.W_E": np.array([[index == 2, 0] for index in range(len(AWKWARD))]),
        "blocks.0.attn.W_Q": np.zeros((1, 2, 1)),
        "blocks.0.attn.W_K": np.zeros((1, 2, 1)),
        "blocks.0.attn.W_V": np.array([[[1], [0]]]),
        "blocks.0.attn.W_O": np.array([[[0, 1]]]),
        "unembed.W_U": np.array([[0], [2]]),
        "unembed.b_U": np.array([-1]),
    }
    return write_model(
        folder / "m.safetensors",
        {name: tensor.astype(np.float32) for name, tensor in tensors.items()},
        alphabet=AWKWARD,
        layers=[{"heads": [{"mask": "j<=i", "tiebreak": "leftmost"}]}],
        outputs=["<i>&amp;"],
        labels={"dimensions": [[0, 0, "</script><b>"], [1, 1, "\x00\x1b[2J"]], "heads": [["<img src=x>"]]},
    )
