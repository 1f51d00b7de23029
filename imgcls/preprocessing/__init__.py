"""Centring, scaling and whitening, fitted on training rows alone."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.matrix import Matrix
from imgcls.core.settings import Settings
from imgcls.preprocessing.pca import principal_axes
from imgcls.support.threads import map_threads, spans

State = Mapping[str, NDArray[Any]]

_PIXEL_FACTOR = 1 / 127.5
_SUMMING_TASKS = 32  # fixed, so that the order of the sums does not depend on the threads


class Pca(Settings):
    """Principal components, always about the training mean."""

    components: int = Field(256, ge=1)
    """How many to keep, or all that the data has if those are fewer."""
    whiten: bool = True
    """Scale each component to unit variance."""


class Preprocessing(Settings):
    """Applied in this order. Whatever a config leaves out is chosen to suit the model and features."""

    subtract_mean: bool = True
    """Subtract the mean training row."""
    scale: Literal["none", "range", "standard", "unit_norm"] = "none"
    """`range` brings all to about [-1, 1] by one factor; `standard` is by column, `unit_norm` by row."""
    pca: Pca | None = None
    """Project onto principal components: `{components: 256, whiten: true}`."""
    bias_trick: bool = False
    """Append a constant 1, whose weights replace the bias and are penalised like the rest."""

    def fit(self, x: Matrix, seed: int) -> State:
        """`shift` and `scale` for each column; under PCA, also `centre` and `projection`."""
        shift, scale = x.shift, x.scale
        if self.subtract_mean or self.scale == "standard":
            mean, deviation = column_moments(x, deviations=self.scale == "standard")
            if self.subtract_mean:
                shift = mean.astype(np.result_type(x.values, np.float32))
            if self.scale == "standard":
                scale = _reciprocal(deviation).astype(np.float32)
        if self.scale == "range":
            scale = np.full_like(scale, _range_factor(replace(x, shift=shift)))
        state = {"shift": shift, "scale": scale}
        if self.pca:
            state |= _principal_components(self._scaled(state, x), self.pca, seed)
        return state

    def apply(self, state: State, x: Matrix) -> Matrix:
        x = self._scaled(state, x)
        if self.pca:
            projection = state["projection"]
            centred = replace(x, shift=state["centre"])
            x = Matrix.of(centred.materialised(lambda rows: rows @ projection, projection.shape[1]))
        return replace(x, bias_trick=self.bias_trick)

    def _scaled(self, state: State, x: Matrix) -> Matrix:
        x = replace(x, shift=state["shift"], scale=state["scale"])
        return Matrix.of(x.materialised(_unit_length)) if self.scale == "unit_norm" else x


def column_moments(x: Matrix, deviations: bool = False) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean of each raw column and, if asked for, its standard deviation (or else zeros)."""
    # Measuring from the first row keeps a constant column exactly constant, and a large offset harmless.
    origin = x.select(slice(1)).raw()[0].astype(np.result_type(x.values, np.float32))

    def sums(block: Matrix) -> NDArray[np.float64]:
        out = np.zeros((2, len(origin)))
        if x.values.dtype == np.uint8 and not deviations:
            out[0] = block.raw().sum(axis=0, dtype=np.uint32) - len(block) * origin.astype(np.float64)
            return out
        rows = np.subtract(block.raw(), origin, dtype=np.float64)
        out[0] = rows.sum(axis=0)
        if deviations:
            out[1] = np.einsum("ij,ij->j", rows, rows)
        return out

    first, second = _sum_over_blocks(x, sums) / len(x)
    return origin + first, np.sqrt(np.maximum(second - first**2, 0))


def _sum_over_blocks(x: Matrix, term: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
    blocks = x.blocks()
    tasks = [blocks[span] for span in spans(len(blocks), -(-len(blocks) // _SUMMING_TASKS))]
    return np.asarray(sum(map_threads(lambda task: sum(term(x.select(span)) for span in task), tasks)))


def _reciprocal(values: NDArray[Any]) -> NDArray[Any]:
    """0 where there is nothing to divide by, so that a constant feature has no say."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0))


def _range_factor(x: Matrix) -> float:
    if x.values.dtype == np.uint8:
        return _PIXEL_FACTOR
    largest = max(map_threads(lambda span: float(np.abs(x.select(span).dense()).max()), x.blocks()))
    return 1 / largest if largest else 1.0


def _unit_length(rows: NDArray[np.float32]) -> NDArray[Any]:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return np.asarray(rows * _reciprocal(lengths).astype(np.float32)[:, None])


def _principal_components(x: Matrix, pca: Pca, seed: int) -> dict[str, NDArray[Any]]:
    x = replace(x, shift=column_moments(x)[0].astype(np.result_type(x.values, np.float32)))
    energies, axes = principal_axes(x, min(pca.components, len(x), x.width), seed)
    if pca.whiten:
        axes *= _reciprocal(np.sqrt(energies / max(len(x) - 1, 1)))
    return {"centre": x.shift, "projection": np.ascontiguousarray(axes, np.float32)}
