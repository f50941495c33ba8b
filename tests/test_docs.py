import re
import shlex
import shutil
from pathlib import Path

from signproof.export.artwork import read_drawing
from signproof.pipeline import Pack, Recognizer

ROOT = Path(__file__).parents[1]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_python_examples_run(photo, monkeypatch, capsys):
    monkeypatch.chdir(photo.parent)
    for page in ("README.md", "docs/python.md", "docs/pixeldp.md"):
        exec(example(page, "python"), {})
        assert " stop " in capsys.readouterr().out


def test_the_example_pack_loads():
    assert Pack(example("docs/packs.md", "toml")).mask("motorway", colour="red").tolist() == [1, 0.1]


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)$", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (page, anchor)


def test_the_commands_from_five_drawings_to_a_bundle(command, tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples/five-signs", tmp_path / "examples/five-signs")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^signproof (.*)$", (ROOT / "docs/own-signs.md").read_text(), re.MULTILINE)
    assert len(lines) == 4
    for line in lines:
        done = command(*shlex.split(line), *(["--length", 0.04] if "--quick" in line else []))
        assert done.status == 0, done.err
    five = Recognizer.load("five")
    for label in five.labels:
        assert five.read(read_drawing(folder / f"{label}.svg")[..., :3] // 2 + 20).label == label
