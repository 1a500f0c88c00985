"""The released Python API."""

import inspect
import logging

import cv2
import pytest

import edge
from tests.support.release import (
    ACTION_FIELDS,
    BUNDLE,
    CLIP_LIST,
    EVENT_FIELDS,
    FIGHT_CLIP,
    SUMMARY_FIELDS,
    assert_names_present,
)


@pytest.fixture(scope="module")
def fixture_recognizer():
    recognizer = edge.Recognizer(BUNDLE, config=None, backend="onnxruntime", precision="fp32")
    yield recognizer
    recognizer.close()


@pytest.fixture(scope="module")
def messages(fixture_recognizer):
    return list(fixture_recognizer.run(FIGHT_CLIP))


def test_package_exports_released_names():
    expected = "Action BundleError Camera EdgeError Event Recognizer Result SourceError Summary UsageError open_source"
    assert_names_present(edge.__all__, expected)


@pytest.mark.parametrize(
    ("function_name", "expected_parameters"),
    [
        ("Recognizer.__init__", ["model", "config", "backend", "precision"]),
        ("Recognizer.run", ["source", "camera"]),
        ("Recognizer.camera", ["name"]),
        ("Camera.feed", ["image_bgr", "time_s"]),
    ],
)
def test_method_starts_with_released_parameters(function_name, expected_parameters):
    class_name, method_name = function_name.split(".")
    parameters = list(inspect.signature(getattr(getattr(edge, class_name), method_name)).parameters)[1:]
    assert parameters[: len(expected_parameters)] == expected_parameters


@pytest.mark.parametrize(
    ("class_name", "expected_attributes"),
    [
        ("Result", "time_s analysed rested score alarm actions"),
        ("Event", f"type {EVENT_FIELDS}"),
        ("Summary", SUMMARY_FIELDS),
    ],
)
def test_message_has_released_attributes(messages, class_name, expected_attributes):
    message = next(message for message in messages if isinstance(message, getattr(edge, class_name)))
    assert_names_present(dir(message), expected_attributes)


def test_action_has_released_attributes(messages):
    action = next(action for message in messages if isinstance(message, edge.Result) for action in message.actions)
    assert isinstance(action, edge.Action)
    assert_names_present(dir(action), ACTION_FIELDS)


def test_run_yields_a_result_per_frame_and_a_final_summary(messages):
    assert sum(isinstance(message, edge.Result) for message in messages) == 15
    assert isinstance(messages[-1], edge.Summary)


def test_camera_feed_and_end_return_events(fixture_recognizer):
    camera = fixture_recognizer.camera("door")
    assert isinstance(camera, edge.Camera)
    capture = cv2.VideoCapture(str(FIGHT_CLIP))
    events = []
    for index in range(15):
        result, new_events = camera.feed(capture.read()[1], index / 10)
        assert isinstance(result, edge.Result)
        events += new_events
    events += camera.end()
    assert [(event.type, event.camera) for event in events] == [("new", "door"), ("end", "door")]


def test_source_stop_ends_run(fixture_recognizer):
    source = edge.open_source(str(FIGHT_CLIP))
    source.stop()
    *_, summary = fixture_recognizer.run(source)
    assert summary.frames < 15


def test_recognizer_logs_to_edge_logger(caplog, monkeypatch):
    # A command that ran earlier in this process may have disabled propagation to caplog's root handler.
    monkeypatch.setattr(logging.getLogger("edge"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "edge"), edge.Recognizer(BUNDLE, backend="onnxruntime"):
        assert {record.name.split(".")[0] for record in caplog.records} == {"edge"}


@pytest.mark.parametrize("class_name", ["SourceError", "BundleError", "UsageError"])
def test_error_derives_from_edge_error(class_name):
    assert issubclass(getattr(edge, class_name), edge.EdgeError)


def test_run_raises_source_error_for_a_file_that_is_not_video(fixture_recognizer):
    with pytest.raises(edge.SourceError):
        list(fixture_recognizer.run(CLIP_LIST))


def test_recognizer_raises_bundle_error_for_missing_networks(tmp_path):
    (tmp_path / "bundle.yaml").write_bytes((BUNDLE / "bundle.yaml").read_bytes())
    with pytest.raises(edge.BundleError):
        edge.Recognizer(tmp_path)


def test_recognizer_raises_usage_error_for_an_unknown_model():
    with pytest.raises(edge.UsageError):
        edge.Recognizer("no-such-model")
