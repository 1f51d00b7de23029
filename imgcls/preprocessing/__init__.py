"""Centring, scaling and whitening, fitted on training rows alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.matrix import Matrix
from imgcls.core.settings import Settings
from imgcls.preprocessing.pca import principal_components
from imgcls.preprocessing.scaling import column_moments, range_factor, reciprocal, unit_length

State = Mapping[str, NDArray[Any]]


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
            mean, variance = column_moments(x, variances=self.scale == "standard")
            if self.subtract_mean:
                shift = mean.astype(np.result_type(x.values, np.float32))
            if self.scale == "standard":
                scale = reciprocal(np.sqrt(variance)).astype(np.float32)
        if self.scale == "range":
            scale = np.full_like(scale, range_factor(replace(x, shift=shift)))
        state = {"shift": shift, "scale": scale}
        if self.pca:
            state |= principal_components(self._scaled(state, x), self.pca.components, self.pca.whiten, seed)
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
        return Matrix.of(x.materialised(unit_length)) if self.scale == "unit_norm" else x
