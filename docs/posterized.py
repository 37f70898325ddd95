"""Makes posterized.png, beside this file. The photograph is by Rachel Michetti (CC0)."""

from pathlib import Path

from PIL import Image
from skimage import data

from swiftcluster import posterize

GAP = 8

photo = Image.fromarray(data.coffee()).crop((110, 0, 490, 400))
panels = [photo, posterize(photo, 8, generator=0), posterize(photo, 8, generator=0, dither=True)]
step = photo.width + GAP
sheet = Image.new("RGB", (len(panels) * step - GAP, photo.height), "white")
for place, panel in enumerate(panels):
    sheet.paste(panel, (place * step, 0))
sheet.save(Path(__file__).with_suffix(".png"), optimize=True)
