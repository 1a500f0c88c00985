import logging
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edge.cli.command import create_command
from edge.cli.options import Mode, ModelOptions
from edge.errors import SourceError, UsageError


@pytest.fixture(autouse=True)
def restore_logger():
    logger = logging.getLogger("edge")
    handlers, propagate, level = logger.handlers, logger.propagate, logger.level
    yield
    logger.handlers = handlers
    logger.propagate = propagate
    logger.setLevel(level)


def test_version_option_needs_no_other_argument():
    def main(required_path: Path):
        pytest.fail("--version must not run the command")

    result = CliRunner().invoke(create_command(main), ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"edge-avd {version('edge-avd')}\n")


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_message"),
    [
        (SourceError("a\nb: unreadable"), 1, "error: a\\nb: unreadable\n"),
        (UsageError("invalid"), 2, "error: invalid\n"),
        (FileNotFoundError(2, "No such file", "a.csv"), 1, "error: a.csv: No such file\n"),
        (ModuleNotFoundError(name="torch"), 2, "error: this needs the train extra"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_command_converts_error_to_exit_status(error, expected_status, expected_message):
    def main():
        raise error

    result = CliRunner().invoke(create_command(main))
    assert result.exit_code == expected_status
    assert result.stderr.startswith(expected_message)


def test_accurate_mode_rejects_model_without_flow_network():
    with pytest.raises(UsageError, match="rt has none"):
        ModelOptions(mode=Mode.accurate, model="rt").resolve_config()
