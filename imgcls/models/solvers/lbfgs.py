"""Preconditioned L-BFGS for convex objectives, with an L1 term if need be (Andrew and Gao's OWL-QN)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from imgcls.models.solvers.products import Floats

MEMORY = 10
_TRIALS = 20
_SUFFICIENT_DECREASE = 1e-4
_ROUNDING = 1e-7  # of the objective; a smaller rise says nothing


@dataclass(frozen=True)
class Point:
    weights: Floats
    value: float
    """Of the function being minimised, the L1 term included."""
    gradient: Floats
    """Of its smooth part."""
    loss: float
    """The true objective, where the function is a smoothed one."""
    penalty: float
    """Its part that is due to the size of the weights."""
    smoothing_gap: float
    accuracy: float


class Objective(Protocol):
    l1: Floats | None
    """Each column's factor on Σ|W|."""
    quadratic: bool

    def __call__(self, weights: Floats) -> Point: ...

    def precondition(self, gradient: Floats) -> Floats:
        """The gradient times a guess at the inverse Hessian."""

    def calibrate(self, move: Floats, change: Floats) -> None:
        """Fit that guess to a move and the change of gradient that it made."""


class Lbfgs:
    """Remembers the curvature from one `descend` to the next."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        self._factor = 1.0

    def descend(self, weights: Floats) -> Iterator[tuple[Point, float]]:
        """Points, each with the decrease still to be expected, until rounding lets the value fall no more."""
        point = self._objective(weights)
        while True:
            steepest = self._steepest(point)
            direction = self._direction(point, steepest)
            derivative = _dot(steepest, direction)
            yield point, -derivative / 2
            following = self._search(point, steepest, direction) if derivative < 0 else None
            if following is None:
                return
            move, change = following.weights - point.weights, following.gradient - point.gradient
            if (curvature := _dot(move, change)) > 0:
                self._pairs.append((move, change, curvature))
                self._objective.calibrate(move, change)
                if not self._objective.quadratic:
                    self._factor = curvature / (
                        _dot(change, self._objective.precondition(change)) or curvature
                    )
            point = following

    def _steepest(self, point: Point) -> Floats:
        """The gradient; with L1, the shortest subgradient."""
        l1, gradient = self._objective.l1, point.gradient
        if l1 is None:
            return gradient
        return np.where(
            point.weights == 0, gradient - np.clip(gradient, -l1, l1), gradient + l1 * np.sign(point.weights)
        )

    def _direction(self, point: Point, steepest: Floats) -> Floats:
        pairs = list(self._pairs)
        if self._objective.l1 is not None:
            # Only the weights that can move take part: the others' curvature would mislead.
            free = (point.weights != 0) | (steepest != 0)
            pairs = [(move * free, change * free, 0.0) for move, change, _ in pairs]
            pairs = [
                (move, change, curvature)
                for move, change, _ in pairs
                if (curvature := _dot(move, change)) > 0
            ]
        direction, shares = -steepest, []
        for move, change, curvature in reversed(pairs):
            shares.append(_dot(move, direction) / curvature)
            direction -= shares[-1] * change
        direction = self._objective.precondition(direction) * self._factor
        for move, change, curvature in pairs:
            direction += (shares.pop() - _dot(change, direction) / curvature) * move
        if self._objective.l1 is not None:
            direction *= (point.weights != 0) | (direction * steepest < 0)
        return direction

    def _search(self, point: Point, steepest: Floats, direction: Floats) -> Point | None:
        """A lower point along the direction, if there is one."""
        objective, length = self._objective, 1.0
        for _ in range(_TRIALS):
            weights = point.weights + length * direction
            if objective.l1 is not None:
                weights[(weights * point.weights < 0) & (objective.l1 > 0)] = 0
            trial, expected = objective(weights), _dot(steepest, weights - point.weights)
            if objective.quadratic:
                return _lowest_on_line(point, trial, expected)
            rise = trial.value - point.value
            if expected < 0 and rise <= _SUFFICIENT_DECREASE * expected + _ROUNDING * abs(point.value):
                return trial
            # The lowest point of the parabola through what is known.
            length *= min(0.5, max(0.1, expected / (2 * (expected - rise)))) if rise > expected else 0.1
        return None


def _lowest_on_line(start: Point, end: Point, derivative: float) -> Point | None:
    """Two gradients of a quadratic give its minimum exactly, which makes the steps conjugate gradients."""
    move, change = end.weights - start.weights, end.gradient - start.gradient
    if not (curvature := _dot(move, change)) > 0:
        return None
    length = -derivative / curvature
    value = start.value + length * derivative / 2
    weights, gradient = start.weights + length * move, start.gradient + length * change
    return replace(end, weights=weights, gradient=gradient, value=value, loss=value)


def _dot(a: Floats, b: Floats) -> float:
    return float(np.vdot(a, b))
