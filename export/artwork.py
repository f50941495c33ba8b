"""Reading a drawing of a sign as premultiplied BGRA, cropped to the sign."""

from __future__ import annotations

import io
from pathlib import Path

import cv2
import numpy as np

from signproof.pipeline.errors import DataError

SUFFIXES = (".png", ".gif", ".jpg", ".jpeg", ".webp", ".svg")
SIDE = 128
MAX_PIXELS = 64_000_000
#: How far a pixel must be from the corners' colour to be part of the sign. JPEG's ringing stays below it.
_CONTRAST = 60


def read_drawing(path: Path) -> np.ndarray:
    pixels = _decoded(path)
    if pixels[..., 3].max() < 128:
        raise DataError(f"{path}: the drawing is wholly transparent")
    if pixels[..., 3].min() >= 128:
        pixels[..., 3] = _outline(pixels[..., :3])
    # Premultiplied, so that the colour of transparent pixels does not bleed into the rim.
    return trimmed(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA))


def trimmed(pixels: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((pixels[..., 3] >= 128).view(np.uint8))
    size = [max(1, round(side * SIDE / max(width, height))) for side in (width, height)]
    method = cv2.INTER_AREA if max(width, height) > SIDE else cv2.INTER_LINEAR
    return cv2.resize(pixels[y : y + height, x : x + width], size, interpolation=method)


def _decoded(path: Path) -> np.ndarray:
    import resvg_py
    from PIL import Image, ImageOps

    try:
        data = path.read_bytes()
        if path.suffix.lower() == ".svg":
            data = bytes(resvg_py.svg_to_bytes(svg_path=str(path), width=2 * SIDE, height=2 * SIDE))
        # OpenCV fails on some GIF files, and drops a picture's EXIF turn when it keeps its transparency.
        with Image.open(io.BytesIO(data), formats=("PNG", "GIF", "JPEG", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):
                upright = Image.fromarray((np.array(upright) >> 8).astype(np.uint8))
            return cv2.cvtColor(np.array(upright.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    except Image.DecompressionBombError:
        raise DataError(f"{path}: a drawing may have at most {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError) as fault:
        cause = getattr(fault, "strerror", None) or "not a PNG, GIF, JPEG, WebP or SVG drawing, or a damaged one"
        raise DataError(f"{path}: {cause}") from None


def _outline(colours: np.ndarray) -> np.ndarray:
    """An opaque drawing on white paper is cut along its convex hull. Any other is a sign that fills the picture."""
    marked = (colours.min(2) < 255 - _CONTRAST).view(np.uint8)
    if marked[[0, 0, -1, -1], [0, -1, 0, -1]].sum() > 2 or not marked.any():
        return np.full_like(marked, 255)
    # Specks, and the faint frames of some GIF files, are no part of the sign.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(marked)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    hull = cv2.convexHull(cv2.findNonZero((areas >= areas.max() / 50)[parts].view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros_like(marked), hull, (255,))
