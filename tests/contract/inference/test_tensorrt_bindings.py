"""Compares the fake TensorRT, and so every call that the product makes, with NVIDIA's Python bindings."""

import enum
import inspect
import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.processes import require_program

PRINT_DOCSTRINGS_SCRIPT = """
import functools, json, sys
import tensorrt_bindings as trt

members = {name: functools.reduce(lambda a, b: getattr(a, b, None), name.split("."), trt) for name in sys.argv[1:]}
print(json.dumps({name: member.__doc__ or "" for name, member in members.items() if member is not None}))
"""


def iter_public_members(owner, prefix=""):
    """Yield each public dotted name in `owner`, with its parameter count, or None if it is not a function."""
    members = owner.__members__ if isinstance(owner, enum.EnumMeta) else vars(owner)
    for name, member in members.items():
        if name == "__init__" or not name.startswith("_"):
            yield prefix + name, len(inspect.signature(member).parameters) if inspect.isfunction(member) else None
            if inspect.isclass(member):
                yield from iter_public_members(member, f"{prefix}{name}.")


def build_stub_libraries(extension_path, directory):
    """Build libraries that let the bindings load. TensorRT's own libraries are not on PyPI."""
    symbols = subprocess.check_output([require_program("nm"), "-D", "-u", extension_path], text=True)
    names = re.findall(r"U ((?:create|get|init)\w+)$", symbols, re.M)
    (directory / "stub.c").write_text("".join(f"long {name}() {{ return 0; }}\n" for name in names))
    for library in set(re.findall(rb"libnv\w+\.so\.\d+", extension_path.read_bytes())):
        subprocess.run([require_program("gcc"), "-shared", "-o", library, "stub.c"], cwd=directory, check=True)


@pytest.mark.parametrize("version", ["10.3", "11"])
def test_fake_tensorrt_matches_real_signatures(fake_cuda, version, tmp_path):
    site_directory = Path(os.environ.get("TENSORRT_BINDINGS", "")) / version
    extension_path = site_directory / "tensorrt_bindings/tensorrt.so"
    if not extension_path.exists():
        pytest.skip(f"needs the bindings of TensorRT {version} under $TENSORRT_BINDINGS, as .ci/run installs them")
    build_stub_libraries(extension_path, tmp_path)
    parameter_counts = dict(iter_public_members(import_module("tensorrt")))
    python = os.environ.get("TENSORRT_BINDINGS_PYTHON", sys.executable)
    environment = os.environ | {"PYTHONPATH": str(site_directory), "LD_LIBRARY_PATH": str(tmp_path)}
    command = [python, "-c", PRINT_DOCSTRINGS_SCRIPT, *parameter_counts]
    docstrings = json.loads(subprocess.check_output(command, env=environment))
    assert len(parameter_counts) > 50
    assert parameter_counts.keys() - docstrings.keys() == set()
    for name, count in parameter_counts.items():
        if count:
            signatures = re.findall(rf"^(?:\d+\. )?{name.rpartition('.')[2]}\((.*)\) ->", docstrings[name], re.M)
            arities = [(len(re.findall(r"(?:^|, )\w+: ", text)), text.count(" = ")) for text in signatures]
            assert any(total - optional <= count <= total for total, optional in arities), (name, signatures)
