"""One module per network: its layers, its training batches and its loss."""

from .base import Recipe
from .classifier import Classifier
from .finder import Finder
from .noise import NoiseExtractor
from .refiner import Refiner
from .sticker import StickerExtractor

#: In training order: the refiner and V learn from the finder's mistakes.
RECIPES: dict[str, type[Recipe]] = {
    "finder": Finder,
    "refiner": Refiner,
    "classifier": Classifier,
    "noise": NoiseExtractor,
    "sticker": StickerExtractor,
}
