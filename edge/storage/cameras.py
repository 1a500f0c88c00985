"""The `cameras` table: the per-camera state that survives a restart."""

from dataclasses import dataclass

from edge.storage.database import Database


@dataclass(frozen=True)
class Snooze:
    """An interval in Unix seconds during which a camera sends no alerts."""

    start_time: float
    end_time: float

    def covers(self, unix_s: float) -> bool:
        """Return whether `unix_s` is in the interval.

        The start is checked too, so that setting the clock back ends a snooze instead of extending it.
        """
        return self.start_time <= unix_s <= self.end_time


class CameraRepository:
    """Reads and writes per-camera state. Reads raise `StorageError`; writes follow `Database.transaction`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_alerted_state(self, camera: str) -> str:
        """Return the state in the last health alert for `camera`, or "online" if there was none."""
        rows = self._database.read("SELECT told FROM cameras WHERE name = ?", camera)
        return str(rows[0]["told"]) if rows else "online"

    def set_alerted_state(self, camera: str, state: str) -> None:
        """Record that a health alert with `state` was created for `camera`."""
        self._database.write(
            "INSERT INTO cameras (name, told) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET told = excluded.told",
            camera,
            state,
        )

    def list_snoozes(self) -> dict[str, Snooze]:
        """Return the latest snooze by camera name, including expired ones."""
        rows = self._database.read("SELECT * FROM cameras WHERE snoozed_until > 0")
        return {row["name"]: Snooze(row["snoozed_from"], row["snoozed_until"]) for row in rows}

    def set_snooze(self, camera: str, snooze: Snooze) -> None:
        """Replace the snooze of `camera`."""
        self._database.write(
            "INSERT INTO cameras (name, snoozed_from, snoozed_until) VALUES (?, ?, ?) ON CONFLICT (name) "
            "DO UPDATE SET snoozed_from = excluded.snoozed_from, snoozed_until = excluded.snoozed_until",
            camera,
            snooze.start_time,
            snooze.end_time,
        )
