"""The models that wrote the samples beside this file. Their cached replies are found by these names."""

from PIL import ImageDraw


class Talker:
    def generate(self, requests):
        return ["[(0.4, 0.5)]" if "point" in request.prompt else "Left" for request in requests]


class Painter:
    def generate(self, requests):
        pictures = [request.images[0].resize((256, 192)) for request in requests]
        for picture in pictures:
            ImageDraw.Draw(picture).ellipse((96, 90, 108, 102), fill="#00ffff")
        return pictures
