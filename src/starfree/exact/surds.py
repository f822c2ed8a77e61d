"""The exact numbers that layer norm produces: polynomials in reciprocal square roots.

Two numbers are equal if their polynomials are, and ordered if 400-digit intervals around them are. Anything
between is too close to call, and says so.
"""

from __future__ import annotations

import itertools
import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import TypeAlias
from weakref import WeakValueDictionary

from starfree.core.errors import BadInput, Unknown

Rational: TypeAlias = int | Fraction

_DIGITS = 400
_MAX_TERMS = 250_000
_DOWN, _UP = (Context(_DIGITS, way, MIN_EMIN, MAX_EMAX) for way in (ROUND_FLOOR, ROUND_CEILING))
_serials = itertools.count()


class TooClose(Unknown):
    def __init__(self) -> None:
        super().__init__(
            "two scores, or a number and zero, are too close to call: behind layer norm they may be equal, "
            "but that could not be proved. No --budget helps"
        )


class _Root:
    """1/√radicand. Equal radicands share one object, which is how equal variances come to tie."""

    def __init__(self, radicand: Number) -> None:
        self.serial = next(_serials)
        self.square = None if isinstance(radicand, Surd) else 1 / Fraction(radicand)
        low, high = _interval(radicand)
        if low <= 0:
            raise TooClose
        # sqrt always rounds to nearest, so step outward once.
        self.low = _DOWN.divide(1, _UP.next_plus(_UP.sqrt(high)))
        self.high = _UP.divide(1, _DOWN.next_minus(_DOWN.sqrt(low)))


_Monomial: TypeAlias = tuple[_Root, ...]
_roots: WeakValueDictionary[Number, _Root] = WeakValueDictionary()


class Surd:
    """A sum of rational multiples of products of roots. One with no root left is returned as a plain rational."""

    def __init__(self, terms: dict[_Monomial, Rational]) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Surd) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Number) -> Number:
        terms = dict(self.terms)
        for monomial, coefficient in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return _number(terms)

    def __mul__(self, other: Number) -> Number:
        if not isinstance(other, Surd):
            return _number({monomial: coefficient * other for monomial, coefficient in self.terms.items()})
        if len(self.terms) * len(other.terms) > _MAX_TERMS:
            raise TooClose
        terms: dict[_Monomial, Rational] = {}
        for (first, a), (second, b) in itertools.product(self.terms.items(), other.terms.items()):
            coefficient, roots = a * b, list(first)
            for root in second:
                if root.square is not None and root in roots:
                    roots.remove(root)
                    coefficient *= root.square
                else:
                    roots.append(root)
            monomial = tuple(sorted(roots, key=lambda root: root.serial))
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return _number(terms)

    def __sub__(self, other: Number) -> Number:
        return self + other * -1

    def __rsub__(self, other: Rational) -> Number:
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


Number: TypeAlias = Rational | Surd


def sign(number: Number) -> int:
    if not isinstance(number, Surd):
        return (number > 0) - (number < 0)
    low, high = _interval(number)
    if low <= 0 <= high:
        raise TooClose
    return 1 if low > 0 else -1


def nearest_float(number: Number, exponent: int) -> float:
    """number · 2^exponent, rounded, but never to zero unless it is zero."""
    value = float(_DOWN.multiply(_interval(number)[0], _DOWN.power(2, exponent)))
    return math.copysign(max(abs(value), math.ulp(0)), direction) if (direction := sign(number)) else 0.0


def reciprocal_root(radicand: Number) -> Number:
    if isinstance(radicand, Surd):
        return Surd({(_roots.setdefault(radicand, _Root(radicand)),): 1})
    if radicand == 0:
        raise BadInput('layer norm divides by zero: "norm_eps" is 0, and a vector has all entries equal')
    # 1/√(p/q) = q/√(pq). Moving square factors out lets 1/√8 and 1/√2 share a root.
    factor, whole = Fraction(radicand.denominator), radicand.numerator * radicand.denominator
    for divisor in (math.isqrt(whole), *range(2, 100)):
        while divisor > 1 and whole % divisor**2 == 0:
            factor, whole = factor / divisor, whole // divisor**2
    return factor if whole == 1 else Surd({(_roots.setdefault(whole, _Root(whole)),): factor})


def _terms(number: Number) -> dict[_Monomial, Rational]:
    return number.terms if isinstance(number, Surd) else {(): number}


def _number(terms: dict[_Monomial, Rational]) -> Number:
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Surd(terms) if any(terms) else terms.get((), 0)


def _interval(number: Number) -> tuple[Decimal, Decimal]:
    low = high = Decimal(0)
    for monomial, coefficient in _terms(number).items():
        small, large = (way.divide(abs(coefficient.numerator), coefficient.denominator) for way in (_DOWN, _UP))
        for root in monomial:
            small, large = _DOWN.multiply(small, root.low), _UP.multiply(large, root.high)
        if coefficient > 0:
            low, high = _DOWN.add(low, small), _UP.add(high, large)
        else:
            low, high = _DOWN.subtract(low, large), _UP.subtract(high, small)
    return low, high
