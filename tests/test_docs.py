import re
from pathlib import Path

from signproof.pipeline import Pack

ROOT = Path(__file__).parents[1]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_python_examples_run(photo, monkeypatch, capsys):
    monkeypatch.chdir(photo.parent)
    for page in ("README.md", "docs/python.md"):
        exec(example(page, "python"), {})
        assert " stop " in capsys.readouterr().out


def test_the_example_pack_loads():
    assert Pack(example("docs/formats.md", "toml")).mask("motorway", colour="red").tolist() == [1, 0.1]


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name
            assert target.exists(), (page, name)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), (page, anchor)
