from uuid import uuid4

import pytest

from drift_tasks.location import Location


@pytest.fixture(params=["disk", "s3"])
def out(request, tmp_path):
    """An empty output folder of each kind."""
    if request.param == "disk":
        return Location.of(tmp_path / "out")
    return request.getfixturevalue("s3").location(f"store/{uuid4().hex}")
