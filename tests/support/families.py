"""Each model family's way of writing a place, worked out here with none of the product's code."""

from typing import NamedTuple

RESIZED = (252, 168)
"""The size to which the families that point in resized pixels were given every image."""


class Family(NamedTuple):
    frame: str
    template: str
    """Of a point, x and y; of a small box around it, left, top, right and bottom."""
    span: tuple[int, int] | None
    """None for the image's pixels."""
    digits: int = 0

    def write(self, x, y, size):
        width, height = self.span or size
        across = {"x": x, "left": x - 0.01, "right": x + 0.01}
        down = {"y": y, "top": y - 0.01, "bottom": y + 0.01}
        values = {name: one * width for name, one in across.items()} | {
            name: one * height for name, one in down.items()
        }
        return self.template.format(**{name: round(one, self.digits or None) for name, one in values.items()})


K = (1000, 1000)
FAMILIES = {
    "RoboRefer": Family("unit", "[({x}, {y})]", (1, 1), 3),
    "RoboPoint": Family("unit", "[({x}, {y}), ({left}, {top}), ({right}, {bottom})]", (1, 1), 3),
    "Qwen2-VL": Family("thousand", "cup<|box_start|>({left},{top}),({right},{bottom})<|box_end|>", K),
    "Qwen2-VL, stripped": Family("thousand", "cup({left},{top}),({right},{bottom})", K),
    "Qwen2.5-VL": Family("resized", '```json\n[\n\t{{"point_2d": [{x}, {y}], "label": "cup"}}\n]\n```', RESIZED),
    "Qwen2.5-VL, box": Family("resized", '[{{"bbox_2d": [{left}, {top}, {right}, {bottom}], "label": "a"}}]', RESIZED),
    "Qwen3-VL": Family("thousand", '[{{"point_2d": [{x}, {y}], "label": "cup"}}]', K),
    "InternVL": Family("thousand", "<ref>cup</ref><box>[[{left}, {top}, {right}, {bottom}]]</box>", K),
    "Gemini": Family("thousand-yx", '[{{"point": [{y}, {x}], "label": "cup"}}]', K),
    "Gemini, box": Family("thousand-yx", '[{{"box_2d": [{top}, {left}, {bottom}, {right}]}}]', K),
    "Molmo": Family("percent", '<point x="{x}" y="{y}" alt="cup">cup</point>', (100, 100), 1),
    "Molmo, several": Family("percent", '<points x1="{x}" y1="{y}" x2="{left}" y2="{top}" alt="a">', (100, 100), 1),
    "Molmo2": Family("thousand", '<points coords="1 1 {x:03} {y:03} 2 {left:03} {top:03}">cups</points>', K),
    "PaliGemma": Family("thousand-yx", "<loc{top:04}><loc{left:04}><loc{bottom:04}><loc{right:04}> cup", (1024, 1024)),
    "RoboBrain 2.0": Family("resized", "[({x}, {y})]", RESIZED),
    "RoboBrain 2.0, box": Family("resized", "[{left}, {top}, {right}, {bottom}]", RESIZED),
    "RoboBrain 2.5": Family("thousand", "[({x}, {y}, 1.37)]", K),
    "pixels": Family("pixel", "({x}, {y})", None),
}
