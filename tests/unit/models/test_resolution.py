import pytest

from edge.config.pipeline import DecisionConfig, FusionConfig
from edge.errors import UsageError
from edge.models.bundle import SHIPPED_DIRECTORY, Bundle
from edge.models.resolution import resolve_config
from tests.support.paths import PROJECT_ROOT


@pytest.fixture
def resolve_text(tmp_path):
    def resolve(text, model=None, **options):
        (tmp_path / "config.yaml").write_text(text)
        return resolve_config(model, tmp_path / "config.yaml", **options)

    return resolve


def test_config_overrides_only_named_settings(resolve_text):
    shipped = Bundle.open("rt").manifest
    resolved = resolve_text("backend: onnxruntime\ndecision:\n  pooling: max\ndegrees:\n  run: 4\nevents:\n")
    expected_changes = {
        "decision": shipped.decision.model_copy(update={"pooling": "max"}),
        "degrees": shipped.degrees | {"run": 4},
    }
    assert resolved.config.backend == "onnxruntime"
    assert resolved.bundle.manifest.model_dump() == shipped.model_copy(update=expected_changes).model_dump()


def test_arguments_override_config(resolve_text):
    resolved = resolve_text("model: rt\nbackend: openvino\nprecision: fp16", model="paper", backend="onnxruntime")
    assert (resolved.bundle.name, resolved.config.backend, resolved.config.precision) == (
        "paper",
        "onnxruntime",
        "fp16",
    )


def test_config_rejects_degree_of_unknown_class(resolve_text):
    with pytest.raises(UsageError, match="no class 'pnuch'"):
        resolve_text("degrees: {pnuch: 3}")


def test_model_directory_is_relative_to_config(resolve_text, tmp_path):
    (tmp_path / "custom").symlink_to(SHIPPED_DIRECTORY / "paper")
    assert resolve_text("model: custom").bundle.manifest.motion.encoding == "silhouette"


def test_paper_config_equals_paper_model():
    assert resolve_config(None, PROJECT_ROOT / "configs/paper.yaml").bundle.manifest == Bundle.open("paper").manifest


def test_paper_model_has_published_settings():
    manifest = Bundle.open("paper").manifest
    assert (manifest.rate_hz, manifest.motion.encoding, manifest.motion.steps) == (0, "silhouette", 1)
    assert (manifest.fusion, manifest.decision) == (FusionConfig(), DecisionConfig(cutoff=manifest.decision.cutoff))


def test_example_config_loads():
    assert resolve_config(None, PROJECT_ROOT / "configs/example.yaml").bundle.manifest.events.end_s == 5
