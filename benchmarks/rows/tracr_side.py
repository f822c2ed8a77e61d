"""Runs in Tracr's Python: RASP programs for four languages, each read at the last position, and their models."""

import jax
from tracr.compiler import compiling
from tracr.rasp import rasp

from rows.measure import serve

tokens, indices = rasp.tokens, rasp.indices


def count(keys, queries, test):
    return rasp.SelectorWidth(rasp.Select(keys, queries, test))


def anywhere(flags):
    return rasp.Map(lambda found: found > 0, count(flags, flags, lambda flag, _: flag))


def places(symbol):
    return rasp.SequenceMap(lambda token, index: index if token == symbol else -1, tokens, indices)


def previous_token():
    """The first position reads itself."""
    return rasp.Aggregate(rasp.Select(indices, indices, lambda key, query: key == max(query - 1, 0)), tokens)


def repeat_ab():
    wrong = rasp.SequenceMap(lambda token, index: token != "ab"[index % 2], tokens, indices)
    return rasp.SequenceMap(lambda spoilt, token: not spoilt and token == "b", anywhere(wrong), tokens)


def stair_4():
    block = count(places("b"), indices, lambda place, index: 0 <= place <= index)
    block_of_a = rasp.SequenceMap(lambda token, number: number if token == "a" else -1, tokens, block)
    return anywhere(rasp.Map(lambda found: found >= 4, count(block_of_a, block, lambda key, query: key == query)))


def dyck_2():
    """a(ab|ba)*b, which spares Tracr a table over two counts."""
    kind = rasp.Map(lambda index: "first" if index == 0 else ("even", "odd")[index % 2], indices)
    pair = rasp.SequenceMap(lambda before, token: before + token, previous_token(), tokens)
    wrong = rasp.SequenceMap(lambda k, p: p != "aa" if k == "first" else k == "even" and p[0] == p[1], kind, pair)
    closed = rasp.SequenceMap(lambda k, token: k == "odd" and token == "b", kind, tokens)
    return rasp.SequenceMap(lambda spoilt, done: not spoilt and done, anywhere(wrong), closed)


def one_after_last_hash():
    later = count(places("#"), indices, lambda place, index: place >= index)
    pair = rasp.SequenceMap(lambda before, token: before + token == "#1", previous_token(), tokens)
    return anywhere(rasp.SequenceMap(lambda found, hashes: found and hashes == 0, pair, later))


PROGRAMS = {function.__name__: function for function in (repeat_ab, stair_4, dyck_2, one_after_last_hash)}


def prepare(language, symbols, length, samples):
    program = PROGRAMS[language]()

    def describe(model):
        return {
            "parameters": sum(int(array.size) for array in jax.tree_util.tree_leaves(model.params)),
            "verdicts": [bool(program(list(string))[-1]) for string in samples],
            "by_model": [bool(model.apply(["BOS", *string]).decoded[-1]) for string in samples],
        }

    compiling.compile_rasp_to_model(anywhere(tokens == "a"), {"a", "b"}, 2, compiler_bos="BOS")
    return lambda: compiling.compile_rasp_to_model(program, set(symbols), length, compiler_bos="BOS"), describe


if __name__ == "__main__":
    serve(prepare)
