"""`edge-run` with a standard output that nobody reads."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

from tests.support.cameras import serve_mjpeg
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.processes import start_process, wait_until
from tests.support.receivers import serve_webhook
from tests.support.sites import query_rows, write_site_config


@contextmanager
def run_with_full_pipe(config_path, stderr):
    """Yield the process and the read end of its standard output, which is already full of empty lines."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with suppress(BlockingIOError):
        while True:
            os.write(write_end, b"\n" * 4096)
    os.set_blocking(write_end, True)
    command = (SCRIPTS_DIRECTORY / "edge-run", "--config", config_path, "--json", "--explain")
    with open(read_end) as output, start_process(*command, stdout=write_end, stderr=stderr) as process:
        os.close(write_end)
        yield process, output


def list_alert_types(webhook_messages):
    return [message["type"] for message in webhook_messages]


def test_live_site_alerts_stores_and_stops_while_output_and_log_are_blocked(fight_clip, tmp_path):
    with serve_mjpeg(fight_clip, stride=2) as address, serve_webhook() as (webhook, received):
        config_path = write_site_config(
            tmp_path, [{"name": "gate", "source": f"http://{address}/"}], webhooks=[webhook]
        )
        with run_with_full_pipe(config_path, stderr=subprocess.STDOUT) as (process, _):
            wait_until(lambda: "violence.started" in list_alert_types(received))
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 0
    assert "violence.ended" in list_alert_types(received)
    assert query_rows(tmp_path / "store")[0]["end_time"]


def test_file_alerts_while_output_is_blocked_and_loses_no_line(fight_clip, tmp_path):
    with serve_webhook() as (webhook, received):
        config_path = write_site_config(tmp_path, [{"name": "gate", "source": fight_clip}], webhooks=[webhook])
        with run_with_full_pipe(config_path, stderr=subprocess.DEVNULL) as (process, output):
            wait_until(lambda: list_alert_types(received) == ["violence.started", "violence.ended"])
            with suppress(subprocess.TimeoutExpired):
                process.wait(1.5)  # longer than any flush timeout
            lines = [json.loads(line) for line in output if line.strip()]
            assert process.wait(20) == 0
    types = [line["type"] for line in lines]
    assert types.count("frame") == lines[-1]["analysed"] == 39
    assert [kind for kind in types if kind not in ("frame", "update")] == ["new", "end", "summary"]
