"""Finds the corners of a printed ChArUco board in photographs."""

import cv2
import numpy as np

from hypersim.errors import InputError, unknown_name
from hypersim.scan.photos.config import PrintedBoardSettings

_FEWEST_CORNERS = 4


class BoardDetector:
    """Boards with an even number of rows are printed in two `patterns`; OpenCV changed its own in version 4.6."""

    def __init__(self, board: PrintedBoardSettings) -> None:
        names = [name for name in dir(cv2.aruco) if name.startswith("DICT_")]
        if board.dictionary not in names:
            raise unknown_name("marker dictionary", board.dictionary, names)
        dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, board.dictionary))
        if len(dictionary.bytesList) < board.squares[0] * board.squares[1] // 2:
            raise InputError(f"{board.dictionary} has too few markers for a board of {list(board.squares)} squares")
        self._markers = cv2.aruco.ArucoDetector(dictionary)
        self.patterns = []
        has_even_rows = board.squares[1] % 2 == 0
        for older in (False, True) if has_even_rows else (False,):
            pattern = cv2.aruco.CharucoBoard(board.squares, board.square, board.marker, dictionary)
            pattern.setLegacyPattern(older)
            self.patterns.append(cv2.aruco.CharucoDetector(pattern))
        self.most_markers = 0
        """The most markers that one photograph has shown so far."""

    def detect(self, rgb: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each pattern, the corners that an (H, W, 3) photograph shows, which may be none.

        They come as (N, 3) metres on the print, with y down the page, and as (N, 2) pixels.
        """
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        quads, ids, _ = self._markers.detectMarkers(grey)
        self.most_markers = max(self.most_markers, len(quads))
        found: list[tuple[np.ndarray, np.ndarray]] = [(np.zeros((0, 3)), np.zeros((0, 2)))] * len(self.patterns)
        for index, detector in enumerate(self.patterns if len(quads) else ()):
            pixels, corners, _, _ = detector.detectBoard(grey, markerCorners=quads, markerIds=ids)
            if corners is not None and len(corners) >= _FEWEST_CORNERS:
                printed = np.asarray(detector.getBoard().getChessboardCorners())[corners.ravel().astype(int)]
                found[index] = printed, pixels.reshape(-1, 2) + 0.5
        return found
