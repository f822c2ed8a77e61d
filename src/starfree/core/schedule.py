"""Evaluates a shared graph whose results are large, keeping few of them alive at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic

from starfree.core.dag import Node, Result, fold, last_readers, postorder


class Schedule(Generic[Node]):
    """Planned once, and run as often as needed.

    The taller argument goes first. Otherwise a chain that leans right would hold every left argument at once.
    """

    def __init__(self, root: Node, children: Callable[[Node], Sequence[Node]]) -> None:
        heights: dict[Node, int] = fold([root], children, lambda _, below: 1 + max(below, default=0))
        order = postorder([root], lambda node: sorted(children(node), key=heights.__getitem__, reverse=True))
        last = last_readers(order, children)
        self._root = root
        self._steps = [(node, children(node), {c for c in children(node) if last[c] is node}) for node in order]

    def run(self, combine: Callable[[Node, list[Result]], Result]) -> Result:
        """The root's result, where each node's is `combine` of the node and its children's."""
        results: dict[Node, Result] = {}
        for node, children, finished in self._steps:
            results[node] = combine(node, [results[child] for child in children])
            for child in finished:
                del results[child]
        return results[self._root]
