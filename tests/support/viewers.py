"""Models that answer tabletop's questions on videos and on two views from the pixels."""

import colorsys
import re
from itertools import groupby, pairwise

import numpy as np
from scipy import ndimage

from spatialtests.benchmarks.tabletop import scene as world

VIEWER, GLANCER = (f"python:tests.support.viewers:{name}" for name in ("Viewer", "FirstFrameViewer"))


def patches(image):
    """The mask of each colour that the image has, at half its size."""
    hue, saturation, value = np.asarray(image.reduce(2).convert("HSV")).astype(int).transpose(2, 0, 1)
    masks = {"black": value < 60, "white": (saturation < 15) & (value > 95)}
    for name in world.COLOURS.keys() - masks.keys():
        distance = abs(hue - 255 * colorsys.rgb_to_hsv(*world.COLOURS[name])[0])
        masks[name] = (saturation > 120) & (np.minimum(distance, 255 - distance) < 12)
    solid = {name: ndimage.binary_opening(mask, iterations=2) for name, mask in masks.items() if mask.sum() > 100}
    return {name: ndimage.binary_fill_holes(mask) for name, mask in solid.items() if mask.sum() > 100}


def located(mask):
    """A solid's x and y on the table, and the area of its outline in square tiles."""
    row, column = 2 * np.array(ndimage.center_of_mass(mask))
    across, down = (column - world.WIDTH / 2) / world.FOCAL_LENGTH, (row - world.HEIGHT / 2) / world.FOCAL_LENGTH
    ray = world.FORWARD + across * world.RIGHT - down * world.UP
    depth = (0.6 - world.CAMERA[2]) / ray[2]
    x, y, _ = world.CAMERA + depth * ray
    return complex(x, y), mask.sum() * (2 * depth / world.FOCAL_LENGTH) ** 2


class Viewer:
    def generate(self, requests):
        return [self.answer(request.prompt, request.images) for request in requests]

    def answer(self, prompt, images):
        if moving := re.search(r"Do the (\w+) balls move", prompt):
            first, last = (patches(image)[moving[1]].sum(axis=0) for image in (images[0], images[len(images) // 2]))
            shift = np.correlate(last, first, "same")[len(first) // 2 - 45 : len(first) // 2 + 46].argmax() - 45
            return "right" if shift > 0 else "left"
        if named := re.search(r"next after the (\w+)", prompt):
            colours = [colour for colour, _ in groupby(next(iter(patches(image))) for image in images)]
            return dict(pairwise(colours)).get(named[1], "I cannot tell.")
        before, after = ({name: located(mask) for name, mask in patches(one).items()} for one in images)
        if "swapped" in prompt:
            return max(before, key=lambda name: abs(np.log(after[name][1] / before[name][1])))
        turn = sum(after[name][0] * before[name][0].conjugate() for name in before)
        return "left" if turn.imag > 0 else "right"  # The scene seems to turn against the camera.


class FirstFrameViewer(Viewer):
    """Stands for a back end that loses all but the first image."""

    def answer(self, prompt, images):
        return super().answer(prompt, [images[0]] * len(images))
