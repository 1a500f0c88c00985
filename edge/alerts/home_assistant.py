"""Home Assistant's MQTT discovery messages."""

import json
from typing import Any

from edge.utils.text import slugify

BIRTH_TOPIC = "homeassistant/status"
SNOOZE_MINUTES = 30


def build_discovery_messages(prefix: str, camera: str) -> dict[str, str]:
    """Return the payload, by topic, that declares each entity of `camera`. `prefix` is `mqtt.prefix`."""
    node_id = slugify(prefix)
    camera_id = slugify(camera)
    topic = f"{prefix}/{camera_id}"
    service_availability = {"topic": f"{prefix}/available"}
    camera_availability = {
        "topic": f"{topic}/status",
        "value_template": "{{ 'online' if value in ['online', 'degraded'] else 'offline' }}",
    }
    entities: dict[tuple[str, str], dict[str, Any]] = {
        # Unavailable while the camera is offline or blind, so that it is never shown as safe.
        # A degraded camera stays available to show a fight. Its idle payload is `None`, which is shown as unknown.
        ("binary_sensor", "violence"): {
            "state_topic": f"{topic}/violence",
            "device_class": "safety",
            "availability": [service_availability, camera_availability],
            "availability_mode": "all",
        },
        ("sensor", "status"): {
            "state_topic": f"{topic}/status",
            "device_class": "enum",
            "options": ["online", "offline", "blind", "degraded"],
        },
        ("binary_sensor", "armed"): {"state_topic": f"{topic}/armed"},
        ("image", "snapshot"): {"image_topic": f"{topic}/snapshot", "content_type": "image/jpeg"},
        ("button", "snooze"): {"command_topic": f"{topic}/snooze/set", "payload_press": str(SNOOZE_MINUTES)},
        ("button", "resume"): {"command_topic": f"{topic}/snooze/set", "payload_press": "0"},
    }
    device = {"identifiers": [f"{node_id}_{camera_id}"], "name": camera, "manufacturer": "edge-avd"}
    return {
        f"homeassistant/{component}/{node_id}/{camera_id}_{entity}/config": json.dumps(
            {
                "name": entity.capitalize(),
                "unique_id": f"{node_id}_{camera_id}_{entity}",
                "default_entity_id": f"{component}.{camera_id}_{entity}".lower().replace("-", "_"),
                "availability": [service_availability],
                "device": device,
                "origin": {"name": "edge-avd"},
            }
            | fields
        )
        for (component, entity), fields in entities.items()
    }
