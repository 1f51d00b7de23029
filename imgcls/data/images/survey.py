"""A data set's `Decoding`, from the traits of its images, and what the user is told of it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.images.levels import USUAL_RANGES, choose_range
from imgcls.data.images.traits import BACKGROUNDS, Survey, column
from imgcls.data.notices import some_of
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say


def first_guess(settings: DataSettings, *, full_size: bool) -> Decoding:
    """A decoding under which every image can be surveyed."""
    background = BACKGROUNDS[0] if settings.background is None else settings.background
    return Decoding(settings.range or USUAL_RANGES[-1], settings.bands, background, full_size)


def decide(guess: Decoding, survey: Survey, training: NDArray[np.bool_], settings: DataSettings) -> Decoding:
    """The settings, and where they are silent the training images. Other images count if none of those do."""

    def deciding(trait: str) -> Survey:
        has_it = ~np.isnan(column(survey, trait))
        return survey[has_it & training if (has_it & training).any() else has_it]

    chosen, background = settings.range, settings.background
    if chosen is None and len(deep := deciding("low")):
        chosen = choose_range(column(deep, "low"), column(deep, "high"), bool(column(deep, "whole").all()))
    if background is None:
        hidden = column(deciding("hidden_by"), "hidden_by").astype(np.int64)
        background = BACKGROUNDS[np.argmin([(hidden >> bit & 1).sum() for bit in range(len(BACKGROUNDS))])]
    return replace(guess, range=chosen and (float(chosen[0]), float(chosen[1])), background=background)


def affected(survey: Survey, used: Decoding, wanted: Decoding) -> NDArray[np.bool_]:
    """The images that must be decoded again."""
    deep, transparent = (~np.isnan(column(survey, trait)) for trait in ("low", "hidden_by"))
    return (deep & (used.range != wanted.range)) | (transparent & (used.background != wanted.background))


def mention_decided(decoding: Decoding, settings: DataSettings) -> None:
    if settings.range is None and decoding.range and decoding.range not in USUAL_RANGES:
        say(f"Reading {_span(*decoding.range)} as black to white (data.range), as the images suggest.")
    if settings.background is None and decoding.background != BACKGROUNDS[0]:
        say(f"Transparency goes onto grey level {decoding.background} (data.background): white hides some.")


def mention_losses(survey: Survey, decoding: Decoding, name_of: Callable[[int], str]) -> None:
    def names(marked: NDArray[np.bool_]) -> str:
        return some_of([name_of(row) for row in np.flatnonzero(marked).tolist()])

    if stacks := names(column(survey, "pages") > 1):
        say(f"Only the first page is read of these stacks (data.bands can pick others): {stacks}")
    if wide := names(column(survey, "unused_bands") > 0):
        say(f"Only red, green and blue are read of these images (data.bands can pick others): {wide}")
    if (faint := column(survey, "faint") > 0).any():
        used = f"from {_span(*decoding.range)}" if decoding.range else "over the whole range of their type"
        say(
            f"Read {used} (data.range), these images keep little contrast, as their values run from "
            f"{_values(survey[faint])}: {names(faint)}"
        )


def refuse_blank(samples: Samples, survey: Survey, source: str) -> None:
    """Refuse a set of which all is one blank image, or most is because of how it was decoded."""
    if len(samples) < 2:
        return
    alike = samples.ids == np.sort(samples.ids)[len(samples) // 2]
    image = samples.store[alike.argmax()]
    if alike.mean() <= 0.5 or (image != image[0, 0]).any():
        return
    decoding = samples.decoding
    hidden = np.nan_to_num(column(survey, "hidden_by")) > 0
    if column(survey, "faint").mean() > 0.5:
        used = _span(*decoding.range) if decoding.range else "the whole range of their type"
        cause = f"their values run from {_values(survey)}, and black to white is {used}. Check data.range"
    elif hidden.mean() > 0.5:
        cause = f"they are transparent, and as bright as the background, {decoding.background}. "
        cause += "Check data.background"
    elif alike.all():
        cause = "the chosen bands are. Check data.bands" if decoding.bands else "they were saved so"
    else:
        return
    raise ImgclsError(f"{alike.sum():,} of the {len(alike):,} images of {source} are blank: {cause}.")


def _values(survey: Survey) -> str:
    return _span(np.nanmin(column(survey, "low")), np.nanmax(column(survey, "high")))


def _span(low: float, high: float) -> str:
    return f"{low:,.7g} to {high:,.7g}"
