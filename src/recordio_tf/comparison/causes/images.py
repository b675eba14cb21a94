"""Searching for the causes of a difference between two images.

There are three sources of guesses. The reference's output can be changed directly. The reference can be run
again on a record whose images were decoded in another way. And a model of its crop and resize can be fitted
to its output, and then changed.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from recordio_tf.comparison.causes import geometry
from recordio_tf.comparison.causes.decoding import EncodedImage, EncodedImages, Settings
from recordio_tf.comparison.causes.geometry import CropAndResize, Window
from recordio_tf.comparison.causes.hypothesis import Array, Causes, Hypothesis, reproduces, simplest
from recordio_tf.comparison.causes.pixels import PixelMatcher, ValueRange, possible_ranges

Rerun = Callable[[bytes], Array | None]  # Gives the reference's image for a record, or None if it fails.

_MODELED_IMAGES = 4  # A record may hold hundreds of frames or masks.
_FITTED_PLANS = 3


def explain_image(ours: Array, theirs: Array, stored: EncodedImages, rerun: Rerun) -> Causes:
    """Explain why the reference's image, `ours`, differs from the candidate's. Both have a channel axis."""
    matcher = PixelMatcher(ours, theirs)
    guesses = itertools.chain(
        _from_output(ours), _from_reruns(ours, stored, rerun), _from_model(ours, stored)
    )
    return simplest(causes | more for causes, image in guesses for more in matcher.matches(image))


def _from_output(ours: Array) -> Iterator[Hypothesis]:
    yield Hypothesis({}, ours)
    if ours.ndim == 3:
        for causes, window in Window(0, 0, *ours.shape[:2]).neighbours():
            if (part := window.cut(ours)) is not None:
                yield Hypothesis(causes, part)


def _from_reruns(ours: Array, stored: EncodedImages, rerun: Rerun) -> Iterator[Hypothesis]:
    if not stored.images:
        return
    outputs = {settings: rerun(stored.record_with(settings)) for settings in stored.settings()}
    # Several settings fit the reference if some make no difference to this record.
    own = [
        settings for settings, output in outputs.items() if output is not None and reproduces(output, ours)
    ]
    for settings, output in outputs.items():
        if own and output is not None and settings not in own:
            yield Hypothesis(min(map(settings.causes, own), key=len), output)
    for shift in itertools.product((0, 1, -1), (0, 1, -1)):
        if own and any(shift) and (output := rerun(stored.record_with(own[0], shift))) is not None:
            yield Hypothesis(geometry.crop_cause(*shift), output)


def _from_model(ours: Array, stored: EncodedImages) -> Iterator[Hypothesis]:
    for image in stored.images[:_MODELED_IMAGES] if ours.ndim == 3 else ():
        sources = {each: _with_channels(image, each, ours.shape[-1]) for each in stored.settings()}
        if (fit := _fit(ours, sources)) is None:
            continue
        own, own_plan, value_range = fit
        # Settings that change nothing in this image would only repeat the work.
        others = [each for each in sources if not np.array_equal(sources[each], sources[own])]
        for settings in [own, *sorted(others, key=lambda each: len(each.causes(own)))]:
            for causes, plan in [({}, own_plan), *own_plan.variations()]:
                if (levels := plan.apply(sources[settings])) is not None:
                    yield Hypothesis(settings.causes(own) | causes, value_range.from_levels(levels))
        return


def _fit(ours: Array, sources: dict[Settings, Array]) -> tuple[Settings, CropAndResize, ValueRange] | None:
    """Find how to decode, crop, resize and scale a stored image so that it becomes `ours`."""
    ranges, few = possible_ranges(ours), np.s_[:: len(ours) // 32 + 1, :: ours.shape[1] // 32 + 1]
    # Trying every combination would be slow, so the plans are first ranked with the default settings.
    errors: dict[CropAndResize, float] = {}
    for settings, source in sources.items():
        if (settings.dct_method, settings.fancy_upscaling) != Settings()[:2]:
            continue
        for plan in geometry.plans(source.shape[:2], ours.shape[:2]):
            levels = plan.apply(source)
            if levels is not None and levels.shape == ours.shape and ranges:
                error = min(np.abs(each.from_levels(levels[few]) - ours[few]).mean() for each in ranges)
                errors[plan] = min(error, errors.get(plan, error))
    for outline in sorted(errors, key=errors.__getitem__)[:_FITTED_PLANS]:
        for plan, (settings, source) in itertools.product(outline.conventions(), sources.items()):
            levels = plan.apply(source)
            if levels is None or levels.shape != ours.shape:
                continue
            for each in ranges:
                is_near = np.abs(each.from_levels(levels[few]) - ours[few]).max() <= 1
                if is_near and reproduces(each.from_levels(levels), ours):
                    return settings, plan, each
    return None


def _with_channels(image: EncodedImage, settings: Settings, channels: int) -> Array:
    pixels = image.decode(settings)
    return pixels.repeat(3, 2) if pixels.shape[2] == 1 and channels == 3 else pixels[..., :channels]
