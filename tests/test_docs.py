"""The manual's examples work as written, on the sample and on small models."""

import re
import shlex
from pathlib import Path

import pytest

from quantscope.quant.cli.main import main
from support import manual_files

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    blocks = re.findall(r"^```(sh|json|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(kind, code) for kind, code in blocks if kind == "json" or "quantscope" in code]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for model, write in manual_files.BY_MODEL.items():
        if any(model in code for _, code in examples(page)):
            write(tmp_path)
    for kind, code in examples(page):
        if kind == "json":
            Path("recipe.json").write_text(code, "utf-8")
        elif kind == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert (program, main(arguments)) == ("quantscope", 0), line
                assert not capsys.readouterr().out.startswith("Poor"), line
    for header in tmp_path.glob("*.h"):
        names = re.findall(rf"`({header.stem}_tflite\w*)`", page.read_text("utf-8"), re.IGNORECASE)
        assert [name for name in names if name not in header.read_text("utf-8")] == []


def test_the_gate_fails_without_real_samples_and_leaves_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual_files.classifier(tmp_path)
    assert main(shlex.split("quantize model.tflite --require good -o small.tflite --html report.html")) == 3
    assert Path("report.html").exists() and not Path("small.tflite").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_index_lists_every_page():
    listed = re.findall(r"^\| \[.+?\]\((.+?)\)", (ROOT / "docs/index.md").read_text("utf-8"), re.MULTILINE)
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in PAGES[1:])


def test_every_picture_is_shown_and_small():
    shown = "".join(page.read_text("utf-8") for page in PAGES)
    for picture in ROOT.glob("docs/**/*.png"):
        assert f"pictures/{picture.name})" in shown and picture.stat().st_size < 100_000, picture.name
