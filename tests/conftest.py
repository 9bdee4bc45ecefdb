import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["GX_ANALYTICS_ENABLED"] = "false"

# The first example pays for compiling the kernels, so examples have no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.services"]


@pytest.fixture(scope="session")
def public_data():
    """Public logs with known answers, which are kept outside the project."""
    folder = Path(os.environ.get("DRIFT_TASKS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public logs are absent; set DRIFT_TASKS_DATA to their folder")
    return folder
