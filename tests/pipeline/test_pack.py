import numpy as np
import pytest

from signproof.pipeline import InputError, Pack, PackError

TEXT = """format_version = 1
name = "toy"
[labels.stop]
features = { colour = "red", shape = "octagon" }
[labels.limit-30]
features = { colour = "red", shape = "circle", symbol = "30" }
[labels.limit-80]
features = { colour = "red", shape = "circle", symbol = "80" }
[labels.ahead]
features = { colour = "blue", shape = "circle" }
[contexts.town]
limit-80 = 0.25
"""


def test_g():
    pack = Pack(TEXT)
    assert pack.mask(colour="red", shape="octagon").tolist() == [1, 0, 0, 0]
    assert pack.mask(colour="red").tolist() == [1, 1, 1, 0]
    assert pack.mask(colour={"red", "blue"}, symbol="30").tolist() == [1, 1, 0, 1]
    assert pack.mask(colour="green").tolist() == [0, 0, 0, 0]
    assert pack.mask("town", shape="circle").tolist() == [0, 1, 0.25, 1]
    assert pack.family("limit-30") == {"limit-30", "limit-80"}
    with pytest.raises(InputError, match="no feature 'color'"):
        pack.mask(color="red")


def test_g_allows_exactly_the_labels_whose_values_are_all_kept(de):
    pack = de.pack
    for kept in np.random.default_rng(0).random((100, len(pack.values))) < 0.7:
        values = {value for value, keep in zip(pack.values, kept, strict=True) if keep}
        assert pack.named(pack.allowed(kept)) == {name for name in pack.labels if pack.features(name).items() <= values}


def test_the_german_pack_has_gtsrbs_order_and_families(de):
    assert de.pack.features("stop") == {"colour": "red", "shape": "octagon"}
    assert [de.labels[i] for i in (1, 12, 14, 17, 38)] == [
        "speed-limit-30",
        "priority-road",
        "stop",
        "do-not-enter",
        "keep-right",
    ]
    families = {tuple(np.flatnonzero(de.pack.family_of[:43] == family)) for family in de.pack.family_of}
    circles = (*range(6), *range(7, 11), 15, 16)
    assert families == {circles, (6, 32, 41, 42), (*range(33, 41),), (11, *range(18, 32)), (12,), (13,), (14,), (17,)}


def test_a_pack_saved_on_windows(tmp_path):
    (tmp_path / "pack.toml").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Pack.load(tmp_path / "pack.toml").text == TEXT


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format_version = 1", "format_version = 2", "format_version is 2"),
        ('name = "toy"', 'name = "toy', "line 2"),
        ('name = "toy"', 'nmae = "toy"', "unknown key 'nmae'"),
        ("labels.stop", "labels.Stop", "lower case"),
        ("labels.stop", "labels.unknown", "not 'unknown'"),
        (', shape = "octagon"', "", "labels.stop: features.shape"),
        ('symbol = "30"', "symbol = 30", "as a string"),
        ("= 0.25", "= 0", "above 0"),
        ("= 0.25", "= nan", "finite"),
        ("limit-80 =", "limit-90 =", "not a label"),
    ],
)
def test_mistakes_are_named(old, new, cause):
    with pytest.raises(PackError, match=f"^toy.toml: .*{cause}"):
        Pack(TEXT.replace(old, new), "toy.toml")
