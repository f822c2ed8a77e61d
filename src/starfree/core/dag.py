"""The one traversal of shared graphs. Formulas thousands deep are ordinary, so nothing may recurse on them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)
Result = TypeVar("Result")


def postorder(roots: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Every node below the roots, once, each after its children."""
    order: list[Node] = []
    seen: set[Node] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(children(root)))]
        while stack:
            node, pending = stack[-1]
            for child in pending:
                if child not in seen:
                    seen.add(child)
                    stack.append((child, iter(children(child))))
                    break
            else:
                order.append(node)
                stack.pop()
    return order


def fold(
    roots: Iterable[Node],
    children: Callable[[Node], Iterable[Node]],
    combine: Callable[[Node, list[Result]], Result],
) -> dict[Node, Result]:
    """For every node below the roots, `combine` of the node and its children's results."""
    results: dict[Node, Result] = {}
    for node in postorder(roots, children):
        results[node] = combine(node, [results[child] for child in children(node)])
    return results


def last_readers(order: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> dict[Node, Node]:
    """For each node that has a parent, its last parent in `order`. After that one, its result can be freed."""
    return {child: node for node in order for child in children(node)}
