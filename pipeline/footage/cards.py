"""How cameras lay out their cards: which files are footage, and which may continue which."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timezone
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import SourceError
from ..frames.listing import VIDEO_SUFFIXES, listing, public_name

#: The hidden folder that marks a results folder, and the folders of pictures and videos beside it.
WORK, OUTPUTS = ".signproof", ("crops", "pictures", "videos")
# Patterns are left for `re` to compile on first use, since a picture needs none.
_CLUTTER = r"(?i)thumb(nail)?s?|thmbnl|@eadir|system volume information|\$recycle\.bin|lost\+found"
_THUMBNAIL, _THUMBNAIL_BYTES = r"(?i)([-_.]?(thumb(nail)?|thm|tn))?\.jpe?g$", 100_000
#: A camera moves to another folder when one is full, and for a segment that it locks.
_SAME_CAMERA = r"(?i)ro|event|evt|emr|emergency|normal|parking|protected|\d{3}[a-z_]{5}"
_TIME = r"(?<!\d)(?:20)?(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_ T]*(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?:\d{3})?(?!\d)"
_GOPRO = r"(?i)G(?:OPR|[HXPS](\d\d))(\d{4})"
#: Not a number that says which camera it is.
_COUNTER = r"(?i)(?<!\d)(?<!cam)(?<!cam[-_ ])(?<!camera)(?<!camera[-_ ])(?<!ch)(?<!channel)\d+(?=\D*$)"
#: The letters for normal, event, parking and manual recording, before the time or before the camera's letter.
_MODE_BEFORE, _MODE_AFTER = r"^(NO|EV|PA|REC|EVT|MAN)(?=_?$)", r"(?<=_)[NEPM](?=_?[A-Z]?$)"
_REAR = r"(?i:rear|back)$|[-_\d][NEPM]?(R[HL]?|B|C)$"


class Entry(NamedTuple):
    name: str
    #: Why it could not be listed.
    error: str | None = None


class Name(NamedTuple):
    """What a video's name says."""

    #: Shared by the segments of one camera.
    camera: tuple[str, ...]
    #: The camera's clock at the first frame, as seconds since 1970 in its own time zone.
    clock: float | None
    counter: int


def footage_of(source: str | Path) -> list[Entry]:
    """A file itself, or a folder's footage without its thumbnails, its low-resolution copies and earlier results."""

    def passed_over(folder: Path) -> bool:
        return bool(re.fullmatch(_CLUTTER, folder.name)) or (folder.name in OUTPUTS and (folder.parent / WORK).is_dir())

    try:
        files, faults = listing(source, passed_over)
    except SourceError as fault:
        return [Entry(public_name(source), str(fault))]
    if files == [Path(source)]:
        return [Entry(str(source))]
    videos = {str(file.with_suffix("")).lower() for file in files if file.suffix.lower() in VIDEO_SUFFIXES}
    entries = [Entry(str(file)) for file in files if not _is_copy(file, videos) and not file.is_fifo()]
    return entries + [Entry(fault.filename, f"{fault.filename}: {fault.strerror}") for fault in faults]


def _is_copy(file: Path, videos: set[str]) -> bool:
    if file.suffix.lower() in VIDEO_SUFFIXES:
        # Nextbase writes each segment twice, as _FH and _FL.
        return bool(re.search("_[FR]L$", file.stem)) and str(file.with_suffix(""))[:-1].lower() + "h" in videos
    stem, is_jpeg = re.subn(_THUMBNAIL, "", str(file))
    return bool(is_jpeg) and stem.lower() in videos and file.is_file() and file.stat().st_size < _THUMBNAIL_BYTES


def name_of(file: str | Path) -> Name | None:
    """None unless it is a video with a time or a number in its name."""
    path = Path(os.path.abspath(file))
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        return None
    place = "/".join(part for part in path.parent.parts if not re.fullmatch(_SAME_CAMERA, part)), path.suffix.lower()
    if found := re.fullmatch(_GOPRO, path.stem):
        return Name((*place, "GoPro", found[2]), None, int(found[1] or 0))
    before, after, clock = "", path.stem, None
    if found := re.search(_TIME, path.stem):
        try:
            clock = datetime.strptime("".join(found.groups()), "%y%m%d%H%M%S").replace(tzinfo=timezone.utc).timestamp()
            before, after = re.sub(_MODE_BEFORE, "", path.stem[: found.start()]), path.stem[found.end() :]
            after = re.sub(_MODE_AFTER, "", after)
        except ValueError:
            pass
    found = re.search(_COUNTER, after)
    # Beside a time, one digit is a channel and not a counter.
    if found and (clock is None or len(found[0]) > 1):
        return Name((*place, before, after[: found.start()], after[found.end() :]), clock, int(found[0]))
    return None if clock is None else Name((*place, before, after), clock, 0)


def faces_back(file: str | Path) -> bool:
    return bool(re.search(_REAR, Path(file).stem) or re.fullmatch(_REAR, Path(file).parent.name))


def predecessors(files: Sequence[str]) -> dict[int, int]:
    """For each file that may continue another, that one. Only reading them can tell whether it does."""
    cameras = defaultdict(list)
    for index, name in enumerate(map(name_of, files)):
        if name:
            cameras[name.camera, name.clock is None].append((name.clock or 0, name.counter, index))
    # Some cameras number front and rear from one counter, so a camera's own numbers may step by two or three.
    return {
        later: earlier
        for segments in cameras.values()
        for (then, first, earlier), (now, second, later) in pairwise(sorted(segments))
        if now > then or 0 < second - first <= 3
    }
