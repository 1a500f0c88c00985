"""The wheel and the lock file."""

import json
import re
import subprocess
import sys
import zipfile

import pytest

from edge.models.bundle import list_shipped_models
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import require_program

OFFLINE_DEMO = """
import sys

def reject_network_access(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo", "socket.sendto"), event

sys.addaudithook(reject_network_access)
sys.modules.update(dict.fromkeys(["torch", "ultralytics", "sklearn"]))
import edge.cli.run
assert edge.__file__.startswith(sys.argv[1]), edge.__file__
edge.cli.run.app(["--demo", "--json"])
"""


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", directory, PROJECT_ROOT]
    subprocess.run(command, check=True)
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site-packages")
    return directory / "site-packages"


def test_wheel_contains_shipped_models_and_model_card(unpacked_wheel):
    assert {path.name for path in (unpacked_wheel / "edge/models").iterdir()} >= {"README.md", *list_shipped_models()}


def test_wheel_models_are_under_25_mb(unpacked_wheel):
    assert sum(path.stat().st_size for path in (unpacked_wheel / "edge/models").rglob("*")) < 25e6


def test_wheel_runs_demo_without_torch_or_network(unpacked_wheel):
    output = subprocess.check_output([sys.executable, "-c", OFFLINE_DEMO, unpacked_wheel], cwd=unpacked_wheel)
    assert json.loads(output.splitlines()[-1])["events"] == 1


def test_committed_lock_file_refers_only_to_pypi():
    # uv rewrites the working copy on a machine with another default index, so read the version in git's index.
    result = subprocess.run(
        [require_program("git"), "show", ":uv.lock"], cwd=PROJECT_ROOT, capture_output=True, text=True
    )
    if result.returncode:
        pytest.skip("needs a git checkout")
    assert set(re.findall(r"\w+://([^/\"]*)", result.stdout)) == {"pypi.org", "files.pythonhosted.org"}
