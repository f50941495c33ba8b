import cv2
import numpy as np

from signproof.pipeline import Pack
from signproof.tools.feature_design import discover, ruled_out
from signproof.tools.options import pack


def test_the_papers_table():
    us9 = pack("us9")
    assert us9.labels == (
        *("stop", "yield", "do-not-enter", "left-turn-ahead", "right-turn-ahead", "no-pedestrians"),
        *("speed-limit-25", "speed-limit-45", "hospital"),
    )
    rows = {"100000000": ("red", "octagon"), "000110000": ("yellow", "diamond"), "000000001": ("blue", "square")}
    for row, (colour, shape) in rows.items():
        assert us9.mask(colour=colour, shape=shape).tolist() == list(map(int, row))
    assert us9.mask(colour="red").sum() == 3


def test_what_features_separate(command):
    (report,) = command("features", "us9", "--features", "colour,shape", "--signs", 50, "--json").records
    assert (report["pairs"], report["separated"]) == (36, 34)
    assert report["confusable"] == [["left-turn-ahead", "right-turn-ahead"], ["speed-limit-25", "speed-limit-45"]]
    assert [(row["pairs"], row["pairs_only_it"]) for row in report["features"].values()] == [(29, 1), (33, 5)]
    assert "the bound is vacuous" in command("features", "us9", "--signs", 50).out
    assert "no feature 'size'" in command("features", "us9", "--features", "size").err


def test_a_feature_that_adds_nothing_is_named(command, tmp_path):
    text = pack("us9").text.replace('colour = "red",', 'colour = "red", hot = "yes",')
    (tmp_path / "pack.toml").write_text(text.replace('colour = "blue",', 'colour = "blue", hot = "no",'))
    (line,) = (line for line in command("features", tmp_path / "pack.toml").out.splitlines() if "adds nothing" in line)
    assert line.startswith("hot ")


def test_planted_groups_are_found():
    random, planted = np.random.default_rng(0), np.array([0, 1, 2, 0, 1, 2, 0, 0, 1])
    labels = random.integers(0, 9, 900)
    possible = random.random((900, 9)) < np.where(planted[labels, None] == planted, 0.8, 0.02)
    groups = discover(possible, 3)
    assert np.array_equal(groups[:, None] == groups, planted[:, None] == planted)
    assert ruled_out(np.array([[True, False, False, False]]), np.array([0, 0, 1, 1])) == 2


def test_discovered_groups_are_written_into_the_pack(command, stop, tmp_path):
    (tmp_path / "data/stop").mkdir(parents=True)
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"data/stop/{number}.png"), stop)
    words = [
        "features",
        "de",
        "--discover",
        tmp_path / "data",
        "--groups",
        2,
        "--write",
        tmp_path / "new.toml",
        "--json",
    ]
    found = command(*words).records[0]["discovered"]
    assert ["stop"] in found["groups"] and found["ruled_out"] == 47
    written = Pack.load(tmp_path / "new.toml")
    assert written.features("stop")["group"] == "like-stop" and written.text.startswith("# German")
    assert command(*words).status == 2
