import numpy as np
import pytest

from signproof.pipeline import InputError, Noise, Recognizer, Sticker
from signproof.pipeline.proof.common_colour import CommonColour

PAINTS = {"red": (40, 30, 200), "blue": (170, 80, 10), "yellow": (30, 205, 255), "white": (240, 240, 240)}


@pytest.mark.parametrize("name", PAINTS)
def test_a_plain_colour(name):
    pixels = np.full((20, 20, 3), PAINTS[name], np.uint8)
    assert CommonColour().read(pixels) == name
    assert CommonColour().certify(pixels, Noise(4)) == CommonColour().certify(pixels, Sticker(0.25)) == {name}
    assert CommonColour().certify(pixels, Noise(255)) == CommonColour().certify(pixels, Sticker(1)) > set(PAINTS)


def test_no_attack_escapes():
    extractor, random, changed = CommonColour(), np.random.default_rng(0), 0
    for _ in range(150):
        palette = random.integers(60, 130, (3, 3))
        pixels = palette[random.choice(3, (12, 12), p=random.dirichlet([1] * 3))].astype(np.uint8)
        size = int(random.integers(1, 12))
        noise, sticker = extractor.certify(pixels, Noise(size)), extractor.certify(pixels, Sticker(0.3))
        for signs in random.choice([-1, 1], (8, 3)):
            found = extractor.read((pixels + size * signs).astype(np.uint8))
            stuck, (y, x) = pixels.copy(), random.integers(0, 9, 2)
            stuck[y : y + 4, x : x + 4] = 255 * (signs > 0)
            assert found in noise and extractor.read(stuck) in sticker
            changed += found != extractor.read(pixels)
    assert changed > 100


def test_it_guards_alone(stop):
    de = Recognizer.load("de", features=["common-colour"])
    reds = de.pack.named(de.pack.mask(colour="red") > 0)
    reading = de.read(stop)
    assert (reading.label, reading.allowed, reading.features) == ("stop", reds, {"common-colour": {"red"}})
    assert de.certify(stop, Noise(4)) == de.certify(stop, Sticker(0.15)) == reds | {"unknown"}
    with pytest.raises(InputError, match="not 'mauve'"):
        CommonColour(["mauve"])
