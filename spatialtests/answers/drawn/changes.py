"""Tells what a generator drew from the blur, noise and colour drift that it adds to everything."""

import cv2
import numpy as np
from numpy.typing import NDArray

from spatialtests.answers.drawn.alignment import resized, with_long_side
from spatialtests.answers.drawn.colours import Bits, Floats, Pixels, greyscale, lab, length_of

NEARBY = np.ones((7, 7), np.uint8)
"""How far an edge may move without counting as a change."""

VISIBLE = 12

_SMALLEST_EDIT = 12

_LEAST_GAIN, _MOST_GAIN, _LARGEST_DRIFT = 0.75, 1.3, 45

_COARSE_SIDE = 256

_BLURS = (0.1, 0.7, 1.4, 2.2, 3.2)

_SHARPENINGS = (1, 2)

Doubles = NDArray[np.float64]


def changed(picture: Pixels, source: Pixels, seen: Bits, size: tuple[int, int]) -> Bits:
    """The pixels, at that size, where one image has a colour that the other has nowhere nearby."""
    one, other = lab(resized(picture, size)), lab(resized(source, size))
    visible = np.maximum(_beyond(one, other), _beyond(other, one)) > VISIBLE
    return np.asarray(visible & (cv2.erode(resized(seen.astype(np.uint8), size), NEARBY) > 0))


def is_an_edit(changes: Bits) -> bool:
    patches = cv2.connectedComponentsWithStats(changes.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return bool(patches.max(initial=0) >= _SMALLEST_EDIT)


def is_only_filtered(picture: Pixels, source: Pixels, seen: Bits) -> bool:
    """Whether blur or sharpening, and a change of tone that is the same everywhere, explain the picture."""
    small, plain = with_long_side(picture, _COARSE_SIDE), with_long_side(source, _COARSE_SIDE)
    size = small.shape[1], small.shape[0]
    inside = resized(seen.astype(np.uint8), size) > 0
    blurred: list[Pixels] = [np.asarray(cv2.GaussianBlur(plain, (0, 0), blur)) for blur in _BLURS]
    sharpened: list[Pixels] = [
        np.asarray(cv2.addWeighted(plain, 1 + more, blurred[1], -more, 0)) for more in _SHARPENINGS
    ]
    fits = (_toned(image, small, inside) for image in (*blurred, *sharpened))
    best = min(fits, key=lambda fit: float(cv2.absdiff(fit, small)[inside].mean()))
    return not is_an_edit(changed(small, best, seen, size))


def with_drift_of(picture: Pixels, source: Pixels, seen: Bits) -> Pixels:
    """The source in the picture's overall cast. A change too large to be drift is left for the parser to see."""
    grid = np.s_[:: max(source.shape[0] // 64, 1), :: max(source.shape[1] // 64, 1)]
    before, after = (cv2.blur(image, (5, 5))[grid][seen[grid]].astype(float) for image in (source, picture))
    near = np.abs(after - before).max(axis=1) <= _LARGEST_DRIFT
    if near.mean() < 0.2:
        return source
    design = np.c_[before[near], np.ones(near.sum())]
    changes = [_drift(design, after[near, channel], before[near, channel]) for channel in range(3)]
    matrix = np.eye(3, 4) + changes
    gains = np.linalg.svd(matrix[:, :3], compute_uv=False)
    is_drift = _LEAST_GAIN < gains.min() <= gains.max() < _MOST_GAIN
    return np.asarray(cv2.transform(source, matrix)) if is_drift else source


def _drift(design: Doubles, after: Doubles, before: Doubles) -> Doubles:
    """One channel's change, by least squares without the outliers and without values that were clipped."""
    change = np.zeros(4)
    kept = (after > 3) & (after < 252)
    for _ in range(3):
        rows = design[kept]
        # Drawn towards no change, since a plain scene has too few colours to settle the fit.
        prior = np.diag([100.0 * len(rows) + 1] * 3 + [1e-3])
        change[:] = np.linalg.solve(rows.T @ rows + prior, rows.T @ (after - before)[kept])
        errors = np.abs(before + design @ change - after)
        kept &= errors <= max(3 * float(np.median(errors)), 4)
    return change


def _toned(source: Pixels, wanted: Pixels, inside: Bits) -> Pixels:
    """The source fitted to `wanted` in brightness, contrast and saturation: a gain, an offset and some grey."""
    levels, grey = source / np.float32(255), greyscale(source) / np.float32(255)
    channels = []
    for own, target in zip(np.moveaxis(levels, 2, 0), np.moveaxis(wanted, 2, 0), strict=True):
        design, unclipped = np.dstack([np.ones_like(own), own, grey]), inside & (target > 3) & (target < 252)
        fitted = unclipped if unclipped.mean() > 0.05 else inside
        channels.append(design @ np.linalg.lstsq(design[fitted][::7], target[fitted][::7], rcond=1e-4)[0])
    return np.dstack(channels).clip(0, 255).astype(np.uint8)


def _beyond(colours: Floats, others: Floats) -> Floats:
    smooth = cv2.blur(colours, (3, 3))
    return length_of(np.asarray(smooth - np.clip(smooth, cv2.erode(others, NEARBY), cv2.dilate(others, NEARBY))))
