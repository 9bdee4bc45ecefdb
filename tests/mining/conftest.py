import gzip
from functools import cache

import pytest

import drift_tasks as dt


@pytest.fixture(scope="session")
def public_log(public_data):
    return cache(lambda name: dt.read_log(public_data / "mining" / f"{name}.tab.gz"))


@pytest.fixture(scope="session")
def hdfs_labels(public_data):
    return gzip.decompress((public_data / "mining" / "hdfs.labels.gz").read_bytes()).decode().split()
