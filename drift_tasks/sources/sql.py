"""A table or query of any database that SQLAlchemy knows, streamed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import pyarrow as pa
import sqlalchemy as sa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import postgres
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.rows import SAMPLE_ROWS, Rows, Select, UnreachableError
from drift_tasks.sources.vectors import as_text

_FETCH_ROWS = 50_000
_SECRET_OPTIONS = ("pass", "pwd", "secret", "token", "key", "odbc_connect")


class Bounds(NamedTuple):
    keys: tuple[str, ...]
    time: str
    moments: dict[str, datetime]
    """`until`, and perhaps `since`."""


@dataclass(frozen=True)
class SqlReader:
    url: sa.URL = field(repr=False)
    settings: ReadSettings
    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    bounds: Bounds | None = None

    @classmethod
    def of(cls, address: str, settings: ReadSettings) -> Self:
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        # An unescaped @ would move the rest of the password into the host's name, and so into messages.
        if url is None or "@" in f"{url.host}{url.database if url.host else ''}":
            raise InputError(
                "Cannot use this database URL. Write it as dialect://user:password@host:port/database, "
                "with special characters percent-encoded."
            )
        reader = cls(url.set(drivername="postgresql") if url.drivername == "postgres" else url, settings)
        if (settings.table is None) == (settings.query is None):
            raise InputError(f"Name what to read from {reader.database} with either `table` or `query`.")
        if settings.order == "file":
            raise InputError("Rows of a database have no order, so `order` must be start or end.")
        return reader

    def __str__(self) -> str:
        return f"the {f'table {self.settings.table}' if self.settings.table else 'query'} in {self.database}"

    @property
    def database(self) -> str:
        url = self.url
        return str(sa.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))

    @property
    def name(self) -> str:
        """Two queries get two names, so that neither overwrites the other's results."""
        words = " ".join((self.settings.query or "").split())
        return self.settings.table or f"query-{sha256(words.encode()).hexdigest()[:8]}"

    @property
    def estimated_rows(self) -> int:
        with self._connect() as connection:
            rows = self._statement(self.schema.names[:1], sa.bindparam).subquery()
            return int(connection.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one())

    def sample(self) -> Rows:
        statement = sa.select(sa.text("*")).select_from(self._relation("events")).limit(SAMPLE_ROWS)
        with self._connect() as connection:
            result = connection.execute(statement)
            return self._rows(_columns(list(result.keys()), result.all()))

    def within_bounds(self, columns: Columns) -> Self:
        """Have the database apply `as_of` and `lookback`, if its times are of a type that it can compare."""
        if columns.time is None and columns.sequence is None:
            raise InputError(
                f"Rows of a database have no order, and {self} has no times. Name a column that orders "
                "its events with `timestamp` or `sequence`."
            )
        as_of, lookback = self.settings.as_of, self.settings.lookback
        kind = self.schema.field(columns.time).type if columns.time else pa.null()
        if not (as_of and columns.time and (pa.types.is_timestamp(kind) or pa.types.is_date(kind))):
            return self
        slack = timedelta(0)
        if getattr(kind, "tz", None) is None:
            # Wall-clock times are within a day of UTC. The exact cut follows once they are converted.
            as_of, slack = as_of.replace(tzinfo=None), timedelta(days=self.settings.timezone != "UTC")
        moments = {"until": as_of + slack} | ({"since": as_of - lookback - slack} if lookback else {})
        return replace(self, bounds=Bounds(columns.keys, columns.time, moments))

    def read(self, select: Select) -> Iterator[Rows]:
        names = list(select(self.schema.names))
        is_postgres = self.url.get_backend_name() == "postgresql"
        return map(self._rows, self._copy(names) if is_postgres else self._fetch(names))

    def _fetch(self, names: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        statement = self._statement(names, sa.bindparam)
        with self._connect() as connection:
            for records in (
                connection.execution_options(yield_per=_FETCH_ROWS).execute(statement).partitions()
            ):
                yield _columns(names, records)

    def _copy(self, names: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        rows = self._statement(names, postgres.bound).subquery()
        # Enumerations, UUIDs and the like would arrive in their binary form.
        columns = [
            rows.c[name] if _is_plain(self.schema.field(name).type) else sa.cast(rows.c[name], sa.Text)
            for name in names
        ]
        try:
            for batch in postgres.stream(
                self.url, sa.select(*columns), self.bounds.moments if self.bounds else {}
            ):
                yield dict(zip(names, batch.columns, strict=True))
        except (postgres.Error, OSError, pa.ArrowException) as error:
            raise self._failure(error, UnreachableError) from None

    def _relation(self, alias: str) -> Any:
        columns: list[Any] = [sa.column(name) for name in self.schema.names]
        if self.settings.table:
            schema, _, table = self.settings.table.rpartition(".")
            return sa.table(table, *columns, schema=schema or None).alias(alias)
        # Colons are the query's own, not parameters; the line break ends a closing comment.
        query = (self.settings.query or "").strip().rstrip(";").replace(":", r"\:")
        return sa.text(f"{query}\n").columns(*columns).subquery(alias)

    def _statement(self, names: Sequence[str], bind: Callable[[str, datetime], Any]) -> Any:
        """All events up to the upper bound, of every case or actor that was active since the lower one.

        A case's true first event is among them, so grouping can tell which cases started in the period.
        Rows without a time or a case come along, for the gate to see.
        """
        events, recent = self._relation("events"), self._relation("recent")
        statement = sa.select(*(events.c[name] for name in names))
        if self.bounds is None:
            return statement
        keys, time, moments = self.bounds
        since, until = (bind(name, moments[name]) if name in moments else None for name in ("since", "until"))
        statement = statement.where((events.c[time] <= until) | events.c[time].is_(None))
        if since is None:
            return statement

        def in_period(rows: Any) -> Any:
            return rows.c[time].between(since, until) | rows.c[time].is_(None)

        is_active = sa.exists().where(in_period(recent), *(recent.c[key] == events.c[key] for key in keys))
        has_no_case = sa.or_(*(events.c[key].is_(None) for key in keys))
        # Joined by OR, the two conditions would keep the database from planning a join.
        return statement.where(is_active).union_all(statement.where(has_no_case, in_period(events)))

    def _rows(self, columns: dict[str, pa.Array]) -> Rows:
        def place(index: int) -> str:
            """A database's rows have no numbers, so their values find them."""
            values = (
                f"{name}={as_text(column[index : index + 1])[0].as_py()!r:.60}"
                for name, column in columns.items()
            )
            return f"{self}, the row with {', '.join(values)}"

        return Rows(columns, place)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        error_class: type[InputError] = InputError
        try:
            engine = sa.create_engine(self.url, poolclass=sa.NullPool)
            error_class = UnreachableError
            with engine.connect() as connection:
                error_class = InputError
                yield connection.execution_options(postgresql_readonly=True)
        except (sa.exc.SQLAlchemyError, ImportError) as error:
            is_lost = getattr(error, "connection_invalidated", False)
            raise self._failure(error, UnreachableError if is_lost else error_class) from None

    def _failure(self, error: Exception, error_class: type[InputError]) -> InputError:
        cause = self._without_secrets(str(getattr(error, "orig", None) or error)).partition("\n")[0]
        return error_class(
            f"Cannot read {self}: {' '.join(cause.split()).rstrip('.')}. Check the URL, the access and the "
            "table or query, and that the database's driver is installed."
        )

    def _without_secrets(self, text: str) -> str:
        options = self.url.normalized_query
        secrets = [
            v for name in options if any(w in name.lower() for w in _SECRET_OPTIONS) for v in options[name]
        ]
        for secret in filter(None, [self.url.password, *secrets]):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


def _is_plain(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind))


def _columns(names: Sequence[str], records: Sequence[Any]) -> dict[str, pa.Array]:
    columns = zip(*records, strict=True) if records else [()] * len(names)
    return dict(zip(names, map(_array, columns), strict=True))


def _array(values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # SQLite mixes types in a column, and drivers have their own.
        return pa.array([None if value is None else str(value) for value in values], pa.string())
