from io import BytesIO

from PIL import Image


def picture(shade):
    Image.new("L", (800, 600), shade).save(file := BytesIO(), "PNG")
    return file.getvalue()
