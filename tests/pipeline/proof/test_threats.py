import copy

import pytest

from signproof.pipeline import L2, InputError, Noise, Sticker
from signproof.pipeline.proof.threats import parse_threat, threat_from_json


@pytest.mark.parametrize("threat", [Noise(0), Noise(8), Noise(2.5), Sticker(0.15), Sticker(0.1, 3)])
def test_round_trips(de, stop, threat):
    certificate = de.certify(stop, threat)
    assert parse_threat(str(threat)) == threat == threat_from_json(certificate.to_json())
    assert copy.deepcopy(certificate).threat == threat
    assert certificate.failure_probability == 0


@pytest.mark.parametrize(
    "text",
    [
        "",
        "noise",
        "noise:-1",
        "noise:nan",
        "noise:inf",
        "noise:256",
        "noise:0.03",
        "noise:4x2",
        "sticker:15",
        "sticker:0.1x0",
        "fog:1",
    ],
)
def test_bad_threats(text):
    with pytest.raises(InputError):
        parse_threat(text)


@pytest.mark.parametrize("threat", [L2(0.25), 4, "noise:4"])
def test_what_cannot_be_proven_is_an_error(de, stop, threat):
    with pytest.raises(InputError):
        de.certify(stop, threat)
