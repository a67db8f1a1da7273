"""Decoding the still images that recordings hold."""

import cv2
import numpy as np


def decode_image(data: bytes | np.ndarray) -> np.ndarray:
    """The RGB pixels of a JPEG or PNG file."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if len(data) else None
    if image is None:
        raise ValueError("an image in it is neither JPEG nor PNG, or is damaged")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
