"""The pictures of a results folder, and the folder that a camera's run writes as it goes."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from signproof.pipeline import InputError, Recognizer, SignEvent, Summary
from signproof.pipeline.files import write_atomically
from signproof.pipeline.footage.cards import OUTPUTS, WORK
from signproof.pipeline.frames.sources import Frame
from signproof.pipeline.tracking.tracker import Sighting

from .annotate import annotated

if TYPE_CHECKING:
    from .video_file import VideoFile

RECORDS = "events.jsonl"


def refuse_if_any(folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        if os.path.lexists(folder / name):
            raise InputError(f"{folder} already holds {name}; choose another folder for --out")


class Pictures:
    """Writes one source's pictures, and gives their paths within the folder by the records' field names."""

    def __init__(self, folder: Path, recognizer: Recognizer) -> None:
        self._folder, self._recognizer = folder, recognizer
        self._video: VideoFile | None = None
        self._files: dict[str, str] = {}

    def add(self, name: str, sign: SignEvent, whole: bool = True) -> dict[str, str]:
        """The certified pixels, and with `whole` the annotated frame."""
        files = {"crop": self._save(f"crops/{name}.png", sign.pixels)}
        if whole and sign.picture is not None:
            picture = annotated(sign.picture, [(sign.box, sign, sign.certificates)], self._recognizer.pack)
            files["picture"] = self._save(f"pictures/{name}.jpg", picture)
        return files

    def watch(self, name: str, still: bool, frame: Frame, sightings: list[Sighting]) -> None:
        """An annotated copy of a picture, or the next frame of a video's."""
        guard, threats = self._recognizer.guard, self._recognizer.threats
        signs = [(box, reading, [guard.certify(view, t) for t in threats]) for box, reading, view in sightings]
        picture = annotated(frame.picture, signs, self._recognizer.pack)
        if still:
            self._files["picture"] = self._save(f"pictures/{name}.jpg", picture)
            return
        if self._video is None:
            from .video_file import VideoFile

            self._files["video"] = f"videos/{name}.mp4"
            self._video = VideoFile(self._path(self._files["video"]), picture)
        self._video.add(picture, frame.time)

    def close(self) -> dict[str, str]:
        video, self._video = self._video, None
        if video:
            video.close()
        return self._files

    def _path(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _save(self, name: str, picture: np.ndarray) -> str:
        write_atomically(self._path(name), cv2.imencode(Path(name).suffix, picture)[1].tobytes())
        return name


class Results:
    """Files are numbered by sign, so that no two share a name. Nothing is ever overwritten."""

    def __init__(self, folder: Path, recognizer: Recognizer) -> None:
        refuse_if_any(folder, (RECORDS, WORK, *OUTPUTS))
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._pictures = folder, Pictures(folder, recognizer)
        self._records = (folder / RECORDS).open("x", encoding="utf-8", buffering=1)

    def add(self, record: SignEvent | Summary) -> dict[str, Any]:
        """Returns the record as it was written, with the names of its files."""
        written = record.to_json()
        if isinstance(record, SignEvent):
            written |= self._pictures.add(f"{record.id:04}-{record.label}", record)
        self._records.write(json.dumps(written) + "\n")
        return written

    def close(self) -> None:
        self._records.close()
