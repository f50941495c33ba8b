"""The `signproof` command and what it runs."""

import os

# OpenCV reads this on import, and then refuses a larger picture from its header. It is set here, and not by the
# command, so that a cluster's workers have the same limit.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "120000000")
