"""The service on a full disk, without its storage directory, and under SIGKILL."""

import shutil

from edge.storage.database import Database
from tests.endurance import survive_kills
from tests.support.processes import run_command, wait_until
from tests.support.receivers import serve_webhook
from tests.support.sites import decode_clip, fill_disk, mount_small_disk, query_rows, run_service, write_site_config


def test_service_alerts_on_a_full_disk_then_resumes_saving(fight_clip, tmp_path):
    with mount_small_disk(tmp_path / "disk") as disk, serve_webhook() as (webhook, messages):
        directory = disk / "store"
        cameras = [{"name": "gate", "source": fight_clip}]
        config = write_site_config(tmp_path, cameras, storage={"folder": directory}, webhooks=[webhook])
        Database(directory).close()
        filler_file = fill_disk(disk)
        result = run_command("edge-run", "--config", config)
        assert result.returncode == 0
        assert "the disk is full" in result.stderr
        assert (messages[0]["type"], messages[0]["data"]["has_clip"]) == ("violence.started", False)

        filler_file.unlink()
        assert run_command("edge-run", "--config", config).returncode == 0
        first_event, second_event = query_rows(directory)
        assert (first_event["id"], first_event["clip"]) == (messages[0]["data"]["id"], None)
        assert decode_clip(directory / second_event["clip"])
        assert (directory / "reserve").exists()


def test_service_alerts_while_the_storage_directory_is_missing(fight_clip, tmp_path):
    directory = tmp_path / "store"
    Database(directory).close()
    shutil.rmtree(directory)
    cameras = [{"name": "gate", "source": fight_clip}, {"name": "other", "source": "unplugged"}]
    with (
        serve_webhook() as (webhook, messages),
        run_service(write_site_config(tmp_path, cameras, webhooks=[webhook])) as service,
    ):
        wait_until(lambda: {"violence.ended", "storage.fault"} <= {message["type"] for message in messages})
        directory.mkdir()
        wait_until((directory / "reserve").exists)
        assert service.stop() == 0
    assert [row["camera"] for row in query_rows(directory)] == ["gate"]


def test_service_loses_no_event_when_killed(fight_clip, tmp_path):
    assert survive_kills(tmp_path, fight_clip, 5)["announced"] >= 5
