"""One module per network: its layers, its training batches and its loss."""

from .base import Design, Recipe
from .classifier import Classifier
from .coded import CodedClassifier, CodedNoiseExtractor
from .finder import Finder
from .hardened import HardenedClassifier
from .noise import NoiseExtractor
from .refiner import Refiner
from .smoothed import SmoothedExtractor
from .sticker import StickerExtractor

#: In training order: the refiner and V learn from the finder's mistakes.
NETWORKS = ("finder", "refiner", "classifier", "noise", "sticker", "smoothed")


def recipes(design: Design) -> dict[str, type[Recipe]]:
    v = CodedClassifier if "classifier" in design.codes else HardenedClassifier if design.hardened else Classifier
    chosen: dict[str, type[Recipe]] = {"finder": Finder, "refiner": Refiner, "classifier": v}
    if design.smoothing:
        return chosen | {"smoothed": SmoothedExtractor}
    noise = CodedNoiseExtractor if "noise" in design.codes else NoiseExtractor
    return chosen | {"noise": noise, "sticker": StickerExtractor}
