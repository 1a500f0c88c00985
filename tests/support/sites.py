"""Runs edge-run as a service, and reads what it stores."""

import json
import os
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import av
import httpx
import pytest
import yaml

from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.processes import start_process


def write_site_config(directory, cameras, **keys):
    """Write `directory`/site.yaml and return its path. By default it stores in `directory`/store, without metrics."""
    site = {"cameras": cameras, "storage": {"folder": "store"}, "metrics": {"enabled": False}} | keys
    path = directory / "site.yaml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps(site, default=str))))
    return path


@contextmanager
def run_service(config_path, **environment):
    """Run `edge-run --json` on `config_path`, with its standard error in the file `log` beside it.

    Yields `process`; `lines`, which receives the parsed output; and `stop()`, which sends SIGTERM and returns the
    exit status.
    """
    lines = []
    log_path = config_path.with_name("log")
    command = (SCRIPTS_DIRECTORY / "edge-run", "--config", config_path, "--json")

    def read_lines():
        for line in process.stdout:
            with suppress(ValueError):  # SIGKILL may truncate the last line
                lines.append(json.loads(line))

    def stop_process():
        process.send_signal(signal.SIGTERM)
        exit_status = process.wait(20)
        reader.join()
        return exit_status

    with (
        log_path.open("a") as log,
        start_process(*command, stdout=subprocess.PIPE, stderr=log, env=os.environ | environment) as process,
    ):
        reader = threading.Thread(target=read_lines)
        reader.start()
        try:
            yield SimpleNamespace(process=process, lines=lines, stop=stop_process)
        finally:
            process.kill()
            reader.join()
    assert "Traceback" not in log_path.read_text()


def query_rows(storage_directory, query="SELECT * FROM events ORDER BY start_time"):
    """Return the rows of `query` on the event database as dicts."""
    with closing(sqlite3.connect(storage_directory / "events.sqlite")) as connection:
        connection.row_factory = sqlite3.Row
        return list(map(dict, connection.execute(query)))


def decode_clip(path):
    """Return `(time_s, image_bgr)` for each frame of `path`, and fail the test if one is corrupt."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    assert frames
    assert not any(frame.is_corrupt for frame in frames)
    return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in frames]


def fetch_url(port, path):
    """GET `path` from `port` on the loopback interface."""
    return httpx.get(f"http://127.0.0.1:{port}/{path}", trust_env=False)


@contextmanager
def mount_small_disk(directory, size_mb=64):
    """Mount a tmpfs of `size_mb` on the new directory `directory`, or skip the test."""
    directory.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "none", directory]).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def fill_disk(disk):
    """Use all free space of `disk` for one file, and return its path."""
    path = disk / "filler"
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while file.write(bytes(1 << 16)):
            pass
    return path
