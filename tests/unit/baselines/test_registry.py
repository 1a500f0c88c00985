import shutil

import pytest

from edge.baselines.registry import SHIPPED_DIRECTORY, Baseline
from edge.errors import BundleError, UsageError


def test_shipped_models_total_under_20_mb():
    assert sum(path.stat().st_size for path in SHIPPED_DIRECTORY.rglob("*.*")) < 20e6


def test_open_rejects_model_of_other_method():
    with pytest.raises(UsageError, match="is a model of tubes, not of radon"):
        Baseline.open("radon", SHIPPED_DIRECTORY / "tubes")


def test_open_rejects_modified_network(tmp_path):
    shutil.copy(SHIPPED_DIRECTORY / "radon/method.yaml", tmp_path)
    (tmp_path / "network.onnx").write_bytes(b"modified")
    with pytest.raises(BundleError, match="does not match its checksum"):
        Baseline.open("radon", tmp_path)
