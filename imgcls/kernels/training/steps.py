"""The minibatch loop, for linear heads side by side or for a two-layer net.

A unit is a class of one head, or a hidden neuron. Its row of the weights holds its incoming weights, its bias
and, in a net, its outgoing weights. A net has one more row, for a neuron that is always 1: the output bias.

A step has four phases, each shared out between the threads: the forward product; the losses; backpropagation
to the units, with the update of biases and outgoing weights; the backward product, with the update of the
rest. No sum is split between threads, so their number changes nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.kernels.cpu import LANES
from imgcls.kernels.jit import helper, kernel
from imgcls.kernels.simd import load, load_rows, store_rows, total, where_less, zeros
from imgcls.kernels.training.losses import loss_and_gradients
from imgcls.kernels.training.products import ZERO, Span, backward, forward
from imgcls.kernels.training.source import STRIP, Source
from imgcls.kernels.training.team import claim, complete
from imgcls.kernels.training.tiles import DOT_ROWS, TILE_WIDTH, UNITS, dots, product_tile
from imgcls.kernels.training.update import Optimiser, update

Floats = NDArray[np.float32]

_UPDATE_COLUMNS = 8 * STRIP  # their gradient is used while it is still in the second-level cache
_PHASES = 4
_FORWARD, _LOSSES, _OUTPUTS, _BACKWARD = range(_PHASES)


class Network(NamedTuple):
    weights: Floats
    gradient: Floats
    units: int
    """Padded to a multiple of UNITS, and without the neuron that is always 1."""
    bias_column: int
    output_column: int
    """Where the outgoing weights start; 0 for linear heads."""
    free_bias: bool
    classes: int
    deltas: Floats
    """Each head's hinge margin, or 0 for softmax."""
    dropout: float


class Workspace(NamedTuple):
    """Units × rows, then classes × rows; for linear heads the second pair is the first again."""

    activations: Floats
    unit_gradients: Floats
    scores: Floats
    score_gradients: Floats
    panels: Floats
    cuts: int
    """How many threads have the same units. They share out the rows going forward, the columns going back."""


class Batches(NamedTuple):
    rows: NDArray[np.intp]
    """Steps × batch size."""
    labels: Floats
    """The same, padded with −1 to whole strips."""
    row_weights: Floats
    """Shaped like the labels."""
    rate_factors: NDArray[np.float64]
    first: int
    """The number of the first step."""
    dropout_key: int
    tallies: NDArray[np.float64]
    """Heads × strips of the batch × (loss, rows classed right), which the steps add to."""


@kernel(_nrt=False)
def run_steps(
    source: Source,
    network: Network,
    optimiser: Optimiser,
    space: Workspace,
    batches: Batches,
    tickets: Any,
    member: int,
) -> int:
    """One team member's share of the steps."""
    parts, panel = len(tickets) - 1, space.panels[member]
    weights, gradient = network.weights, network.gradient
    last_columns = network.bias_column, weights.shape[1]
    while True:
        phase, part = claim(tickets, member, _PHASES * len(batches.rows))
        if phase < 0:
            return phase
        step, cut = phase // _PHASES, part % space.cuts
        rows, number, rate_factor = batches.rows[step], batches.first + step, batches.rate_factors[step]
        units = _share(network.units, UNITS, part // space.cuts, parts // space.cuts)
        if phase % _PHASES == _FORWARD:
            top, bottom = own_rows = _share(batches.labels.shape[1], TILE_WIDTH, cut, space.cuts)
            _start_from_bias(network, space.activations, units, own_rows)
            forward(source, rows[top:bottom], weights, units, panel, space.activations, top)
            if network.output_column:
                key = batches.dropout_key + number * network.units
                _rectify(space.activations, units, own_rows, network.dropout, key)
        elif phase % _PHASES == _LOSSES:
            _take_losses(network, space, batches, step, part, parts)
        elif phase % _PHASES == _OUTPUTS:
            first, last = _share(network.units, UNITS, part, parts)
            _backpropagate(network, space, len(rows), first, last)
            end = len(weights) if part == parts - 1 else last
            update(optimiser, weights, gradient, (first, end), last_columns, number, rate_factor)
        else:
            left, right = _share(source.width, STRIP, cut, space.cuts)
            for start in range(left, right, _UPDATE_COLUMNS):
                columns = start, min(start + _UPDATE_COLUMNS, right)
                backward(source, rows, space.unit_gradients, units, columns, panel, gradient, ZERO)
                update(optimiser, weights, gradient, units, columns, number, rate_factor)
        complete(tickets)


@helper
def _share(count: int, multiple: int, part: int, parts: int) -> Span:
    """One of `parts` nearly equal spans of `count`, which start at multiples of `multiple`."""
    pieces = -(-count // multiple)
    return pieces * part // parts * multiple, min(count, pieces * (part + 1) // parts * multiple)


@helper
def _start_from_bias(network: Network, activations: Any, units: Span, rows: Span) -> None:
    for k in range(units[0], units[1]):
        bias = network.weights[k, network.bias_column]
        for r in range(rows[0], rows[1]):
            activations[k, np.uintp(r)] = bias


@helper
def _scrambled(number: Any) -> Any:
    """A 32-bit hash. Random numbers made from a position are the same whichever thread makes them."""
    x = np.uint32(number)
    x = np.uint32(np.uint32(x ^ np.uint32(x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ np.uint32(x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ np.uint32(x >> np.uint32(16)))


@helper
def _rectify(activations: Any, units: Span, rows: Span, dropout: float, key: int) -> None:
    """ReLU, and inverted dropout."""
    threshold, gain = np.uint32(dropout * 2.0**32), np.float32(1 / (1 - dropout))
    for k in range(units[0], units[1]):
        origin = _scrambled(key + k)
        for r in range(np.uintp(rows[0]), np.uintp(rows[1])):
            value = activations[k, r] * gain
            silent = (value < 0) | (_scrambled(origin + np.uint32(r)) < threshold)
            activations[k, r] = np.float32(0) if silent else value


@helper
def _take_losses(
    network: Network, space: Workspace, batches: Batches, step: int, part: int, parts: int
) -> None:
    weights, scores, count = network.weights, space.scores, batches.rows.shape[1]
    heads, strips = batches.tallies.shape[:2]
    pitch = scores.shape[1]
    first, last = _share(heads * strips, 1, part, parts)
    for task in range(first, last):
        head, strip = task // strips, task % strips
        left = strip * TILE_WIDTH
        if network.output_column:
            for c in range(0, network.classes, UNITS):
                column = network.output_column + c
                tile = product_tile(
                    weights, column, 1, weights.shape[1], space.activations, left, pitch, len(weights)
                )
                store_rows(scores, c * pitch + left, pitch, tile)
        for r in range(left, min(left + TILE_WIDTH, count), LANES):
            row = step * batches.labels.shape[1] + r
            labels, row_weights = load(batches.labels, row, LANES), load(batches.row_weights, row, LANES)
            at = head * network.classes * pitch + r
            loss, right = loss_and_gradients(
                scores,
                space.score_gradients,
                at,
                network.classes,
                labels,
                row_weights,
                network.deltas[head],
                1 / count,
            )
            batches.tallies[head, strip, 0] += loss
            batches.tallies[head, strip, 1] += right


@helper
def _row_total(score_gradients: Any, row: int, count: int) -> Any:
    sums = zeros(np.float32, LANES, 1)
    for r in range(0, count, LANES):
        sums += load(score_gradients, row * score_gradients.shape[1] + r, LANES)
    return total(sums)


@helper
def _backpropagate(network: Network, space: Workspace, count: int, first: int, last: int) -> None:
    """Back through the output layer, if there is one; and the gradient of the biases."""
    weights, gradient, outputs = network.weights, network.gradient, network.output_column
    activations, unit_gradients, score_gradients = (
        space.activations,
        space.unit_gradients,
        space.score_gradients,
    )
    pitch, row_pitch = weights.shape[1], score_gradients.shape[1]
    if outputs:
        gain = 1 / (1 - network.dropout)
        for k in range(first, last, UNITS):
            for c in range(0, network.classes, DOT_ROWS):
                products = dots(
                    activations, k * row_pitch, row_pitch, score_gradients, c * row_pitch, row_pitch, count
                )
                store_rows(gradient, k * pitch + outputs + c, pitch, products)
            for left in range(0, count, TILE_WIDTH):
                tile = product_tile(
                    weights, k * pitch + outputs, pitch, 1, score_gradients, left, row_pitch, network.classes
                )
                active = load_rows(activations, k * row_pitch + left, row_pitch, TILE_WIDTH, UNITS)
                store_rows(
                    unit_gradients, k * row_pitch + left, row_pitch, where_less(0, active, tile * gain, 0)
                )
        if last == network.units:
            for c in range(network.classes):
                gradient[last, outputs + c] = _row_total(score_gradients, c, count)
    if network.free_bias:
        for k in range(first, last):
            gradient[k, network.bias_column] = _row_total(unit_gradients, k, count)
