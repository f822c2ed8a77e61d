"""Runs in Spot's Python: a future formula over the propositions a and b, to its minimal automaton."""

import buddy
import spot

from rows.measure import serve


def prepare(formula, direct, samples):
    def translate(text):
        parsed = spot.formula(text)
        return spot.minimize_mtdfa(spot.ltlf_to_mtdfa(parsed)) if direct else spot.ltlf_to_mtdfa_compose(parsed)

    translate("F a")
    return lambda: translate(formula), lambda dfa: describe(dfa, samples)


def describe(dfa, samples):
    symbols = {dfa.get_dict().varnum(name): str(name) for name in dfa.aps}
    roots = dfa.states

    def accepts(string):
        code = 0  # twice the state, plus whether the last transition accepted
        for symbol in string:
            node = roots[code // 2]
            while not buddy.bdd_is_terminal(node):
                if node in (buddy.bddtrue, buddy.bddfalse):
                    return node == buddy.bddtrue
                node = (buddy.bdd_high if symbols[buddy.bdd_var(node)] == symbol else buddy.bdd_low)(node)
            code = buddy.bdd_get_terminal(node)
        return code % 2 == 1

    return {"states": dfa.num_roots(), "verdicts": list(map(accepts, samples))}


if __name__ == "__main__":
    serve(prepare)
