"""Lays a generated picture over its source. Generators stretch, pad, crop and shift what they were given."""

from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from spatialtests.pictures.colours import Bits, Floats, Pixels

Doubles = NDArray[np.float64]
Warp = Doubles
"""From a place on the source to the same place on the picture, both in fractions of their sides."""
_SEARCH_SIDE = 256
_LARGEST_SHIFT = 0.06
_ALIKE = 0.5
"""Below this, the picture does not show the source, and there is nothing to align."""
_CLEARLY_BETTER = 0.01
_BLUR = 3
_LEAST_GAIN, _MOST_GAIN, _LARGEST_DRIFT = 0.75, 1.3, 45


def resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def with_long_side(pixels: Pixels, side: int) -> Pixels:
    scale = side / max(pixels.shape[:2])
    return resized(pixels, (max(round(pixels.shape[1] * scale), 8), max(round(pixels.shape[0] * scale), 8)))


def aligned(picture: Pixels, source: Pixels) -> tuple[Pixels, Bits]:
    """The picture on the source's pixels, and which of those it reaches."""
    small, template = (_grey(with_long_side(one, _SEARCH_SIDE)) for one in (picture, source))
    guesses = _framings(picture, source)
    guesses += [refined for guess in guesses if (refined := _refined(guess, small, template)) is not None]
    best, likeness = guesses[0], 0.0
    for guess in guesses:  # The simplest come first, and win a tie.
        found = _likeness(*_warped(small, guess, template.shape), template)
        if found > max(likeness + _CLEARLY_BETTER, _ALIKE):
            best, likeness = guess, found
    if best is guesses[0]:
        return resized(picture, (source.shape[1], source.shape[0])), np.ones(source.shape[:2], bool)
    return _warped(with_long_side(picture, max(source.shape)), best, source.shape)


def without_bars(picture: Pixels, source: Pixels) -> Pixels:
    """For a picture that does not show the source: padding is known by two plain bars of just the right width."""
    ratio = _stretch(picture, source)
    upright = picture if ratio > 1 else picture.swapaxes(0, 1)
    bar = round(len(upright) * (1 - min(ratio, 1 / ratio)) / 2)
    if bar < 2 * _BLUR or len(upright) <= 2 * (bar + _BLUR):
        return picture
    apart = np.abs(upright.astype(np.int16) - upright[0, 0]).max(axis=2) > 10
    plain = apart[: bar - _BLUR].mean() + apart[_BLUR - bar :].mean() < 0.01
    if not (plain and apart[[bar + _BLUR, -bar - _BLUR - 1]].mean() > 0.4):
        return picture
    return np.ascontiguousarray(picture[bar:-bar] if ratio > 1 else picture[:, bar:-bar])


def likeness(picture: Pixels, source: Pixels, seen: Bits, *, side: int) -> float:
    """Up to 1, for two aligned images with the same edges at that size, whatever their colours."""
    small, template = (_grey(with_long_side(one, side)) for one in (picture, source))
    return _likeness(small, resized(seen.astype(np.uint8), (small.shape[1], small.shape[0])) > 0, template)


def with_drift_of(picture: Pixels, source: Pixels, seen: Bits) -> Pixels:
    """The source in the picture's overall cast. A change too large to be drift is left for the parser to see."""
    grid = np.s_[:: max(source.shape[0] // 64, 1), :: max(source.shape[1] // 64, 1)]
    before, after = (cv2.blur(one, (5, 5))[grid][seen[grid]].astype(float) for one in (source, picture))
    near = np.abs(after - before).max(axis=1) <= _LARGEST_DRIFT
    if near.mean() < 0.2:
        return source
    design = np.c_[before[near], np.ones(near.sum())]
    changes = [_drift(design, after[near, channel], before[near, channel]) for channel in range(3)]
    matrix = np.eye(3, 4) + changes
    gains = np.linalg.svd(matrix[:, :3], compute_uv=False)
    return (
        np.asarray(cv2.transform(source, matrix)) if _LEAST_GAIN < gains.min() <= gains.max() < _MOST_GAIN else source
    )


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


def _stretch(picture: Pixels, source: Pixels) -> float:
    """How many times wider the source's shape is."""
    return float((source.shape[1] / source.shape[0]) / (picture.shape[1] / picture.shape[0]))


def _framings(picture: Pixels, source: Pixels) -> list[Warp]:
    """Stretched to fit; and for another shape, padded or cropped about the middle."""
    ratio = _stretch(picture, source)
    scales = [(1.0, 1.0)] if abs(np.log(ratio)) < 0.01 else [(1, 1), (ratio, 1), (1, 1 / ratio)]
    return [np.array([[x, 0, (1 - x) / 2], [0, y, (1 - y) / 2], [0, 0, 1]]) for x, y in scales]


def _refined(guess: Warp, picture: Pixels, template: Pixels) -> Warp | None:
    """A small shift, turn or zoom more."""
    laid, seen = _warped(picture, guess, template.shape)
    wanted, found = _edges(template) * seen, _edges(laid) * seen
    (right, down), _ = cv2.phaseCorrelate(wanted.copy(), found.copy())
    near = max(abs(right), abs(down)) <= _LARGEST_SHIFT * _SEARCH_SIDE
    step = np.array([[1, 0, right * near], [0, 1, down * near]], np.float32)
    with suppress(cv2.error):  # It does not converge on unlike pictures.
        rounds = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        step = np.asarray(cv2.findTransformECC(wanted, found, step.copy(), cv2.MOTION_AFFINE, rounds)[1])
    to_pixels = _to_pixels(template.shape)
    more = np.linalg.inv(to_pixels) @ np.vstack([step, (0, 0, 1)]) @ to_pixels
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    return guess @ more if np.abs(more @ corners - corners).max() <= _LARGEST_SHIFT else None


def _warped(picture: Pixels, warp: Warp, shape: tuple[int, ...]) -> tuple[Pixels, Bits]:
    matrix, size = (_to_pixels(picture.shape) @ warp @ np.linalg.inv(_to_pixels(shape)))[:2], (shape[1], shape[0])
    laid = cv2.warpAffine(
        picture, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    whole = np.ones(picture.shape[:2], np.uint8)
    return np.asarray(laid), cv2.warpAffine(whole, matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP) > 0


def _to_pixels(shape: tuple[int, ...]) -> Warp:
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


def _grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def _edges(grey: Pixels) -> Floats:
    """Capped, so that a bright mark weighs no more than the scene's own detail."""
    levels = grey.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 3)
    return np.asarray(np.clip(detail, -6, 6))


def _likeness(picture: Pixels, seen: Bits, template: Pixels) -> float:
    one, other = _edges(picture)[seen], _edges(template)[seen]
    return float(one @ other) / max(float(np.linalg.norm(one) * np.linalg.norm(other)), 1e-6)
