"""Fixture paths and field names of the released interface.

An expected value here or in tests/contract/release changes only with a breaking release. Each check is for a subset,
so a new field, flag or metric passes.
"""

import shutil

from tests.support.paths import PROJECT_ROOT

FIXTURES = PROJECT_ROOT / "tests/contract/release/fixtures"
BUNDLE = FIXTURES / "bundle"
CLIPS = FIXTURES / "clips"
CLIP_LIST = CLIPS / "clips.csv"
# BUNDLE raises one event on this clip, from 0.9 s to its end.
FIGHT_CLIP = CLIPS / "fight-1.mp4"
BUNDLE_OPTIONS = ("--model", BUNDLE, "--backend", "onnxruntime")

EVENT_FIELDS = "id camera start_time end_time score top_score box actions"
ACTION_FIELDS = "name box activation violent"
SUMMARY_FIELDS = "source duration_s frames analysed rested score violent events decided truncated damaged dropped"


def assert_names_present(actual, expected_names):
    """Assert that the container `actual` has each of the whitespace-separated `expected_names`."""
    missing_names = [name for name in expected_names.split() if name not in actual]
    assert not missing_names, f"{missing_names} missing from {actual}"


def find_record(records, record_type):
    """Return the first of `records` whose `type` is `record_type`."""
    matches = [record for record in records if record["type"] == record_type]
    assert matches, f"no record of type {record_type!r} in {records}"
    return matches[0]


def copy_flow_bundle(directory):
    """Assemble the LiteFlowNet bundle in the new `directory`, and return it."""
    shutil.copytree(BUNDLE, directory)
    return shutil.copytree(FIXTURES / "flow-bundle", directory, dirs_exist_ok=True)
