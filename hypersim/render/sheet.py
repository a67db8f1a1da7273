"""Pictures for people: contact sheets and PNG files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GAP = 4
LABEL_HEIGHT = 18


def contact_sheet(rows: Sequence[Sequence[np.ndarray]], labels: Sequence[str] | None = None) -> np.ndarray:
    """Rows of uint8 RGB images of any sizes on a white sheet, each row under its label."""
    if not any(len(row) for row in rows):
        raise ValueError("a contact sheet needs at least one image")
    font = ImageFont.load_default(13)
    captions = [""] * len(rows) if labels is None else labels
    heights = [LABEL_HEIGHT * bool(caption) + _tallest(row) + GAP for row, caption in zip(rows, captions, strict=True)]
    widths = [sum(image.shape[1] + GAP for image in row) for row in rows]
    widths += [int(font.getlength(caption)) + GAP for caption in captions]
    sheet = Image.new("RGB", (GAP + max(widths), GAP + sum(heights)), "white")
    top = GAP
    for row, caption, height in zip(rows, captions, heights, strict=True):
        ImageDraw.Draw(sheet).text((GAP, top), caption, fill=(30, 30, 30), font=font)
        left = GAP
        for image in row:
            sheet.paste(Image.fromarray(image), (left, top + LABEL_HEIGHT * bool(caption)))
            left += image.shape[1] + GAP
        top += height
    return np.array(sheet)


def save_png(path: Path, image: np.ndarray) -> None:
    """Writes a uint8 RGB image, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, format="PNG", compress_level=3)


def _tallest(row: Sequence[np.ndarray]) -> int:
    return max((image.shape[0] for image in row), default=0)
