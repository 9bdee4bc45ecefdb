"""PostgreSQL's rows through ADBC, which makes Arrow arrays twenty times as fast as a Python cursor."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

import pyarrow as pa
import sqlalchemy as sa
from adbc_driver_postgresql import dbapi

from drift_tasks.sources.sql_dialects import PREFER_INDEXES

Error = dbapi.Error


def bound(name: str, moment: datetime) -> Any:
    """Stands for a bound in a statement.

    The driver holds the whole result of a statement with parameters in memory. So `stream` binds them to
    settings of the transaction, which the statement reads.
    """
    setting: Any = sa.literal_column(f"current_setting('drift_tasks.{name}')")
    return sa.cast(setting, sa.DateTime(timezone=moment.tzinfo is not None))


def stream(url: sa.URL, statement: Any, bounds: Mapping[str, datetime]) -> Iterator[pa.RecordBatch]:
    dialect: Any = sa.make_url("postgresql://").get_dialect()
    query = str(statement.compile(dialect=dialect(paramstyle="numeric_dollar")))  # Leaves any % alone.
    with dbapi.connect(_libpq_uri(url)) as connection, connection.cursor() as cursor:
        for name, value in [
            ("transaction_read_only", "on"),
            *((f"drift_tasks.{name}", moment.isoformat()) for name, moment in bounds.items()),
        ]:
            cursor.execute("SELECT set_config($1, $2, true)", (name, value))
            cursor.fetchall()
        cursor.execute(PREFER_INDEXES)
        cursor.fetchall()
        cursor.execute(query)
        yield from cursor.fetch_record_batch()


def _libpq_uri(url: sa.URL) -> str:
    """Everything as options, since libpq and SQLAlchemy escape the other parts differently."""
    options = url.translate_connect_args(username="user", database="dbname")
    options |= {name: ",".join(values) for name, values in url.normalized_query.items()}
    return f"postgresql://?{urlencode(options, quote_via=quote)}"
