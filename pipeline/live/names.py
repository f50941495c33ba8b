"""What cameras are called."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..frames.listing import public_name

_CAMERA = re.compile(r"(?i:rtsps?):|/dev/(video|v4l/)|(picamera|csi|gst):")


def is_camera(source: str | Path) -> bool:
    return bool(_CAMERA.match(str(source)))


def means_camera(source: str) -> bool:
    """The word `camera` stands for the profile's, unless something here has that name."""
    return source == "camera" and not os.path.exists(source)


def camera_name(source: str | Path) -> str:
    """Safe to log. A pipeline may hold a password anywhere, so only its first element is named."""
    found = re.match(r"gst:\s*\w*|(?i:rtsps?):(?!//)", str(source))
    if found:
        return found[0]
    if not is_camera(source) or "://" not in str(source):
        return public_name(source)
    # An @ beyond a / may end a password or lie within one, so then not even the host can be told apart.
    scheme, _, rest = str(source).partition("://")
    host, tail = re.split(r"(?=[/?#])|$", rest, maxsplit=1)
    return f"{scheme}://{'' if '@' in tail else host.rpartition('@')[2]}"
