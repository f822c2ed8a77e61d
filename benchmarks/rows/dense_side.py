"""One job of dense.py: a model with Gaussian weights, to its minimal DFA."""

import warnings
from dataclasses import replace

import numpy as np

import starfree as sf
from rows.measure import serve
from starfree.core.alphabet import Alphabet
from starfree.core.budget import Budget
from starfree.core.heads import SINCE
from starfree.core.transformer import Layer, Mlp, SelfAttention, Transformer

_WIDTH = 16


def random_model(symbols, layers, heads, seed):
    """The threshold is the median logit, since a random one would often accept everything or nothing."""
    rng = np.random.default_rng(seed)

    def draw(*shape, inputs=_WIDTH):
        return (rng.normal(size=shape) / np.sqrt(inputs)).astype(np.float32)

    def layer():
        size = _WIDTH // heads
        projections, biases = draw(3, heads, _WIDTH, size), draw(3, heads, size)
        attention = SelfAttention((SINCE,) * heads, *projections, draw(heads, size, _WIDTH), *biases)
        hidden = 2 * _WIDTH
        return Layer(
            attention, Mlp(draw(_WIDTH, hidden), draw(hidden), draw(hidden, _WIDTH, inputs=hidden), draw(_WIDTH))
        )

    alphabet, embedding = Alphabet(f"s{index}" for index in range(symbols)), draw(symbols, _WIDTH, inputs=1)
    blocks = tuple(layer() for _ in range(layers))
    weights = Transformer(alphabet, embedding, blocks, draw(_WIDTH, 1), np.zeros(1, dtype=np.float32))
    model = sf.Model(weights)
    logits = np.unique([model.forward(string).logits for string in rng.integers(0, symbols, (20, 10))])
    return sf.Model(replace(weights, b_U=np.float32([-logits[len(logits) // 2 - 1 :][:2].mean()])))


def prepare(sizes, seed, megabytes):
    warnings.simplefilter("ignore", sf.StarfreeWarning)
    random_model(2, 1, 1, 0).dfa(Budget())
    model = random_model(*sizes, seed)

    def work():
        try:
            return model.dfa(Budget.of(megabytes))
        except sf.Unknown:
            return None

    def describe(dfa):
        return dfa and {"states": dfa.states, "agrees": agrees(model, dfa)}

    return work, describe


def agrees(model, dfa):
    for string in np.random.default_rng(0).integers(0, len(dfa.alphabet), (40, 50)):
        state = 0
        for symbol, logit in zip(string, model.forward(string).logits[:, 0], strict=True):
            state = dfa.transitions[state, symbol]
            if dfa.accepting[state] != (logit >= 0):
                return False
    return True


if __name__ == "__main__":
    serve(prepare)
