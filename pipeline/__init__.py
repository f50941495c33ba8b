"""All that runs on the device."""

from .detection.detector import Detection
from .errors import BackendError, BundleError, InputError, PackError, SignproofError, SourceError
from .pack import UNDECIDED, UNKNOWN, Pack
from .proof.threats import L0, L1, L2, Certificate, Noise, Sticker
from .reading.decision import Reading, Sign
from .recognizer import Recognizer
from .records import SignEvent, Summary

__all__ = [
    "L0",
    "L1",
    "L2",
    "UNDECIDED",
    "UNKNOWN",
    "BackendError",
    "BundleError",
    "Certificate",
    "Detection",
    "InputError",
    "Noise",
    "Pack",
    "PackError",
    "Reading",
    "Recognizer",
    "Sign",
    "SignEvent",
    "SignproofError",
    "SourceError",
    "Sticker",
    "Summary",
]
