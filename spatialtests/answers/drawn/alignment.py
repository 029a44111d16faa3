"""Lays a generated picture over its source. Generators stretch, pad, crop and shift what they were given."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from spatialtests.answers.drawn.colours import Bits, Floats, Pixels, greyscale

Warp = NDArray[np.float64]
"""From a place on the source to the same place on the picture, both in fractions of their sides."""

_SEARCH_SIDE = 256

_SMALL_MOVE, _LARGEST_MOVE = 0.05, 0.2

_WELL_ALIGNED = 0.8

_FEWEST_MATCHES = 12

_ALIKE = 0.5
"""Below this, the picture does not show the source, and there is nothing to align."""

_CLEARLY_BETTER = 0.01

_BLUR = 3


class Aligned(NamedTuple):
    """A generated picture, laid over its source."""

    pixels: Pixels
    """The picture on the source's pixels."""
    seen: Bits
    """Which of those it reaches."""
    moved: bool
    """Whether it shows another view, and not the same one a little off."""


def resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def with_long_side(pixels: Pixels, side: int) -> Pixels:
    scale = side / max(pixels.shape[:2])
    return resized(pixels, (max(round(pixels.shape[1] * scale), 8), max(round(pixels.shape[0] * scale), 8)))


def aligned(picture: Pixels, source: Pixels) -> Aligned:
    small, template = (greyscale(with_long_side(image, _SEARCH_SIDE)) for image in (picture, source))
    framings = _framings(picture, source)
    best, similarity = framings[0], 0.0
    # Only there, or a warp could gain by pushing a mark out of a plain scene.
    detailed = np.abs(_edges(template)) > 1

    def consider(guess: Warp | None) -> None:
        """Keep the guess if it is clearly the best so far. The simplest come first, and so win a tie."""
        nonlocal best, similarity
        if guess is not None and _move(guess, framings) <= _LARGEST_MOVE:
            laid, seen = _warped(small, guess, template.shape)
            found = _edge_correlation(laid, seen & detailed, template)
            if found > max(similarity + _CLEARLY_BETTER, _ALIKE):
                best, similarity = guess, found

    for framing in framings:
        consider(framing)
    for framing in framings if similarity < 1 - _CLEARLY_BETTER else ():
        consider(_refined(framing, small, template))
    matched = _by_features(picture, source) if similarity < _WELL_ALIGNED else None
    if matched is not None:
        consider(_refined(matched, small, template))
    if best is framings[0]:
        return Aligned(resized(picture, (source.shape[1], source.shape[0])), np.ones(source.shape[:2], bool), False)
    pixels, seen = _warped(with_long_side(picture, max(source.shape)), best, source.shape)
    return Aligned(pixels, seen, _move(best, framings) > _SMALL_MOVE)


def without_bars(picture: Pixels, source: Pixels) -> Pixels:
    """The picture without padding, which is known by two plain bars of just the right width."""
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


def edge_similarity(picture: Pixels, source: Pixels, seen: Bits, *, side: int) -> float:
    """How alike the edges of two aligned images are at that size, up to 1, whatever their colours."""
    small, template = (greyscale(with_long_side(image, side)) for image in (picture, source))
    return _edge_correlation(small, resized(seen.astype(np.uint8), (small.shape[1], small.shape[0])) > 0, template)


def _stretch(picture: Pixels, source: Pixels) -> float:
    """How many times wider the source's shape is."""
    return float((source.shape[1] / source.shape[0]) / (picture.shape[1] / picture.shape[0]))


def _framings(picture: Pixels, source: Pixels) -> list[Warp]:
    """The plain ways to fit the source: stretched, and for another shape, padded or cropped about the middle."""
    ratio = _stretch(picture, source)
    scales = [(1.0, 1.0)] if abs(np.log(ratio)) < 0.01 else [(1, 1), (ratio, 1), (1, 1 / ratio)]
    return [np.array([[x, 0, (1 - x) / 2], [0, y, (1 - y) / 2], [0, 0, 1]]) for x, y in scales]


def _refined(guess: Warp, picture: Pixels, template: Pixels) -> Warp:
    """The guess, improved by a small shift, turn or zoom."""
    laid, seen = _warped(picture, guess, template.shape)
    wanted, found = _edges(template) * seen, _edges(laid) * seen
    (right, down), _ = cv2.phaseCorrelate(wanted.copy(), found.copy())
    if max(abs(right), abs(down)) > _SMALL_MOVE * _SEARCH_SIDE:
        right = down = 0
    step = np.array([[1, 0, right], [0, 1, down]], np.float32)
    with suppress(cv2.error):  # It does not converge on unlike pictures.
        rounds = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        step = np.asarray(cv2.findTransformECC(wanted, found, step.copy(), cv2.MOTION_AFFINE, rounds)[1])
    to_pixels = _to_pixels(template.shape)
    return np.asarray(guess @ np.linalg.inv(to_pixels) @ np.vstack([step, (0, 0, 1)]) @ to_pixels)


def _by_features(picture: Pixels, source: Pixels) -> Warp | None:
    """A warp from matched keypoints, which finds a larger zoom or shift."""
    template = greyscale(with_long_side(source, 2 * _SEARCH_SIDE))
    stretched, detector = greyscale(resized(picture, (template.shape[1], template.shape[0]))), cv2.ORB.create()
    with suppress(cv2.error):  # A very narrow image is too small for the detector.
        (wanted, keys), (found, others) = (detector.detectAndCompute(image, None) for image in (template, stretched))
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, True).match(keys, others) if wanted and found else ()
        if len(matches) >= _FEWEST_MATCHES:
            ends = np.array([(wanted[match.queryIdx].pt, found[match.trainIdx].pt) for match in matches], np.float32)
            matrix, agree = cv2.estimateAffine2D(ends[:, 0].copy(), ends[:, 1].copy())
            if matrix is not None and agree.sum() >= _FEWEST_MATCHES:
                to_pixels = _to_pixels(template.shape)
                return np.asarray(np.linalg.inv(to_pixels) @ np.vstack([matrix, (0, 0, 1)]) @ to_pixels)
    return None


def _move(warp: Warp, framings: list[Warp]) -> float:
    """How far a corner is from where the nearest framing has it."""
    corners = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    return min(float(np.abs(np.linalg.solve(framing, warp @ corners) - corners).max()) for framing in framings)


def _warped(picture: Pixels, warp: Warp, shape: tuple[int, ...]) -> tuple[Pixels, Bits]:
    matrix, size = (_to_pixels(picture.shape) @ warp @ np.linalg.inv(_to_pixels(shape)))[:2], (shape[1], shape[0])
    laid = cv2.warpAffine(
        picture, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    whole = np.ones(picture.shape[:2], np.uint8)
    return np.asarray(laid), cv2.warpAffine(whole, matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP) > 0


def _to_pixels(shape: tuple[int, ...]) -> Warp:
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


def _edges(grey: Pixels) -> Floats:
    """The image's edges, capped so that a bright mark weighs no more than the scene's own detail."""
    levels = grey.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 3)
    return np.asarray(np.clip(detail, -6, 6))


def _edge_correlation(picture: Pixels, seen: Bits, template: Pixels) -> float:
    one, other = _edges(picture)[seen], _edges(template)[seen]
    return float(one @ other) / max(float(np.linalg.norm(one) * np.linalg.norm(other)), 1e-6)
