from datetime import UTC, datetime, timedelta

import pytest

from drift_tasks import InputError
from drift_tasks.settings import AuditSettings, DetectSettings


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"lookback": "21d"}, timedelta(days=21)),
        ({"lookback": "1.5h"}, timedelta(minutes=90)),
        ({"lookback": "P2D"}, timedelta(days=2)),
        ({"min_duration": "500"}, 500),
        ({"min_duration": "3d"}, timedelta(days=3)),
        ({"as_of": "2025-03-01"}, datetime(2025, 3, 1, tzinfo=UTC)),
        ({"as_of": "2025-03-01T02:00+02:00"}, datetime(2025, 3, 1, tzinfo=UTC)),
        ({"support": None}, 0.9),
    ],
)
def test_values_as_people_write_them(options, expected):
    assert getattr(AuditSettings.parse(**options), *options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lookback": 21}, "with a unit"),
        ({"lookback": "0d"}, "lookback"),
        ({"support": 0}, "support=0"),
        ({"support": float("nan")}, "support=nan"),
        ({"timezone": "Rome"}, "IANA"),
        ({"as_of": "01/02/2025"}, "as_of"),
        ({"window": 100}, "multiscale takes no window"),
        ({"method": "crier", "noise": 0.1}, "crier takes no noise"),
        ({"session_keys": "user,host"}, "needs session_gap"),
        ({"lookbak": "1d"}, "no setting 'lookbak'"),
    ],
)
def test_bad_values_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        AuditSettings.parse(**options)


def test_a_stage_gets_its_own_group():
    settings = AuditSettings.parse(method="c2d2", window=50, by="host")
    assert settings.only(DetectSettings) == DetectSettings(method="c2d2", window=50)


def test_a_query_is_never_stored():
    assert "secret" not in AuditSettings.parse(query="select 'secret'").model_dump_json()
