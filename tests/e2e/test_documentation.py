"""The commands, examples and links in the documentation."""

import re
import subprocess
import sys

import pytest

from tests.support.paths import PROJECT_ROOT
from tests.support.processes import run_command

PAGES = sorted([*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md"), PROJECT_ROOT / "edge/models/README.md"])
COMMAND_NAMES = ["run", "scan", "eval", "train", "bench", "calibrate", "build", "doctor"]


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of the Markdown file `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_docs_use_only_existing_flags(name):
    existing_flags = set(re.findall(r"--[a-z0-9-]+", run_command(f"edge-{name}", "--help").stdout))
    text = "\n".join(page.read_text() for page in PAGES)
    command_lines = re.findall(rf"(?:edge-|sudo edge-avd ){name} [^`|#\n]*", text)
    documented_flags = {flag for line in command_lines for flag in re.findall(r"--[a-z0-9-]+", line)}
    assert documented_flags
    assert documented_flags - existing_flags == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT_ROOT)))
def test_docs_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_ci_runs_readme_test_command():
    (command,) = re.findall(r"^python3 .* pytest$", (PROJECT_ROOT / "README.md").read_text(), re.M)
    assert f"\n{command} " in (PROJECT_ROOT / ".ci/run").read_text()


def test_python_examples_print_an_event(fight_clip, tmp_path):
    (tmp_path / "clip.mp4").symlink_to(fight_clip)
    examples = re.findall(r"```python\n(.*?)```", (PROJECT_ROOT / "docs/python.md").read_text(), re.S)
    assert examples
    for code in examples:
        output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        assert {"new", "end"} <= set(output.split())
