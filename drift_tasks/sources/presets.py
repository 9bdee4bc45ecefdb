"""What `format` alone means for the sessions and activities of a raw log."""

import re
from typing import Any

from drift_tasks.settings import ReadSettings

ROUTE = "route"
PRESETS: dict[str | None, dict[str, Any]] = {
    "syslog": {
        "session_keys": ("host", "address|user|program"),
        "activity": "program",
        "message": "message",
        "timestamp": "time",
    },
    "access": {
        "session_keys": ("address",),
        "activity": "method,outcome",
        "message": ROUTE,
        "timestamp": "time",
    },
    "cloudtrail": {
        "session_keys": ("userIdentity.arn|userIdentity.principalId|userIdentity.invokedBy|sourceIPAddress",),
        # A failed login to the console has no error code.
        "activity": "eventSource,eventName,errorCode,responseElements.ConsoleLogin",
        "timestamp": "eventTime",
    },
}


def with_preset(settings: ReadSettings) -> ReadSettings:
    preset = PRESETS.get(settings.format, {})
    overruled = {"session_keys": settings.case, "message": settings.activity}
    return settings.model_copy(
        update={
            name: value
            for name, value in preset.items()
            if not (getattr(settings, name) or overruled.get(name))
        }
    )


def optional_columns(settings: ReadSettings) -> list[str]:
    """Those that the format may leave out of any file, or of all."""
    preset = PRESETS.get(settings.format, {})
    texts = [*preset.get("session_keys", ()), preset.get("activity"), preset.get("timestamp")]
    return [name for text in texts if text for name in re.split("[,|]", text)]
