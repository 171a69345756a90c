"""Small PNG files that look like a dashboard from a distance."""

from io import BytesIO
from random import Random

import PIL.Image
from PIL import ImageDraw
from PIL.PngImagePlugin import PngInfo

from samples.script import Image

_BARS = 12


def screenshot(seed: int, width: int = 640, height: int = 400) -> Image:
    random = Random(seed)
    canvas = PIL.Image.new("P", (width, height), (250, 250, 250))
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((0, 0, width, height // 12), fill=(40, 44, 52))
    for bar in range(_BARS):
        left, top = width * bar / _BARS, height * random.uniform(0.2, 0.9)
        draw.rectangle((left, top, left + width * 0.7 / _BARS, height), fill=(66, 133, 244))
    title = PngInfo()
    title.add_text("Title", f"Dashboard {seed}")  # keeps two seeds apart even where the bars are too small to differ
    file = BytesIO()
    canvas.save(file, "PNG", pnginfo=title)
    return Image(file.getvalue())
