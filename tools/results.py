"""The folder that `run --out` writes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from signproof.pipeline import InputError, Recognizer, SignEvent, Summary
from signproof.pipeline.files import write_atomically
from signproof.pipeline.sources import Frame, Source
from signproof.pipeline.tracker import Sighting

from .annotate import annotated

if TYPE_CHECKING:
    from .video_file import VideoFile

RECORDS = "events.jsonl"
_PARTS = (RECORDS, "crops", "pictures", "videos")


class Results:
    """Files are numbered by source or by sign, so that no two share a name. Nothing is ever overwritten."""

    def __init__(self, folder: Path, recognizer: Recognizer, video: bool) -> None:
        for part in _PARTS:
            if (folder / part).exists():
                raise InputError(f"{folder} already holds {part}; choose another folder for --out")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._recognizer, self._wants_video = folder, recognizer, video
        self._records = (folder / RECORDS).open("x", encoding="utf-8", buffering=1)
        self._sources = 1
        self._video: VideoFile | None = None

    def watch(self, source: Source, frame: Frame, sightings: list[Sighting]) -> None:
        if not source.still and not self._wants_video:
            return
        guard, threats = self._recognizer.guard, self._recognizer.threats
        signs = [(box, reading, [guard.certify(view, t) for t in threats]) for box, reading, view in sightings]
        picture = annotated(frame.picture, signs, self._recognizer.pack)
        name = f"{self._sources:04}-{source.path.stem[:50]}"
        if source.still:
            self._save(f"pictures/{name}.jpg", picture)
            return
        if self._video is None:
            from .video_file import VideoFile

            self._video = VideoFile(self._path(f"videos/{name}.mp4"), picture)
        self._video.add(picture, frame.time)

    def add(self, record: SignEvent | Summary) -> dict[str, Any]:
        """Returns the record as it was written, with the names of its files."""
        written = record.to_json()
        if isinstance(record, Summary):
            self._end_video()
            self._sources += 1
        else:
            name = f"{record.id:04}-{record.label}"
            written["crop"] = self._save(f"crops/{name}.png", record.pixels)
            if record.picture is not None and not Source(Path(record.source)).still:
                picture = annotated(record.picture, [(record.box, record, record.certificates)], self._recognizer.pack)
                written["picture"] = self._save(f"pictures/sign-{name}.jpg", picture)
        self._records.write(json.dumps(written) + "\n")
        return written

    def close(self) -> None:
        self._end_video()
        self._records.close()

    def _end_video(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()

    def _path(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        return path

    def _save(self, name: str, picture: np.ndarray) -> str:
        write_atomically(self._path(name), cv2.imencode(Path(name).suffix, picture)[1].tobytes())
        return name
