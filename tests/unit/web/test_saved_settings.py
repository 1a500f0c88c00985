"""The file that holds the settings saved from the web interface."""

from edge.config.overrides import OverrideStore
from edge.config.site import CameraConfig, CameraSettings

SETTINGS = CameraSettings(threshold=0.9)


def open_overrides(directory, name, source):
    return OverrideStore.from_config_path(directory / "site.yaml", (CameraConfig(name=name, source=source),))


def test_save_settings_writes_through_a_symbolic_link(tmp_path):
    target = tmp_path / "state/overrides.yaml"
    (tmp_path / "site.adjusted.yaml").symlink_to(target)
    open_overrides(tmp_path, "gate", "0").save_settings("gate", SETTINGS)
    assert "threshold: 0.9" in target.read_text()


def test_saved_settings_do_not_apply_to_a_camera_with_another_name_and_source(tmp_path):
    open_overrides(tmp_path, "gate", "0").save_settings("gate", SETTINGS)
    assert open_overrides(tmp_path, "door", "1").get_settings("door") == CameraSettings()
