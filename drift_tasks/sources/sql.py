"""A table or query of any database that SQLAlchemy knows, streamed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import pyarrow as pa
import sqlalchemy as sa

from drift_tasks.errors import BoundToProcessError, InputError, is_passing
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import postgres, sql_dialects
from drift_tasks.sources.bounds import Bounds
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.roles import deciding_columns
from drift_tasks.sources.rows import SAMPLE_ROWS, Rows, Select, UnreachableError, rows_by_value

_FETCH_ROWS = 50_000
_UNCOUNTED_ROWS = 50_000_000  # Spreads a billed table over enough buckets for ten times as many.
_SECRET_OPTIONS = ("pass", "pwd", "secret", "token", "key", "odbc_connect")
_NO_SUBQUERY = re.compile(r"(?i)\bWITH\s+\S+\s*(\([^)]*\)\s*)?AS\b|\bORDER\s+BY\b")


@dataclass(frozen=True)
class SqlReader:
    url: sa.URL = field(repr=False)
    settings: ReadSettings
    engine: sa.Engine | None = field(default=None, repr=False)
    """The caller's own, which may hold keys and sessions that the URL lacks."""
    by: str | None = None
    first_rows: dict[str, pa.Array] = field(default_factory=dict, repr=False)
    """Under the names that the dialect gave, which may be marked as needing quotes."""
    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    bounds: Bounds | None = None

    @classmethod
    def of(cls, source: str | Path | sa.Engine, settings: ReadSettings, by: str | None = None) -> Self:
        """From a URL, an engine, or the path of a DuckDB file."""
        if isinstance(source, sa.Engine):
            reader = cls(source.url, settings, source, by)
        elif isinstance(source, Path):
            reader = cls(sa.URL.create("duckdb", database=str(source)), settings, None, by)
        else:
            reader = cls(parse_url(source), settings, None, by)
        if (settings.table is None) == (settings.query is None):
            raise InputError(f"Name what to read from {reader.database} with either `table` or `query`.")
        if settings.order == "file":
            raise InputError("Rows of a database have no order, so `order` must be start or end.")
        rows = reader._sample()
        return replace(reader, first_rows=rows, schema=pa.schema([(name, rows[name].type) for name in rows]))

    def __getstate__(self) -> object:
        if self.engine is not None:
            raise BoundToProcessError("An engine stays in the process that made it.")
        return vars(self)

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
    def is_billed(self) -> bool:
        return self.url.get_backend_name() in sql_dialects.BILLING

    @property
    def estimated_rows(self) -> int:
        if self.is_billed or self._verbatim is not None:
            return _UNCOUNTED_ROWS
        with self._connect() as connection:
            rows = self._statement(self.schema.names[:1], _parameter).subquery("counted")
            return int(connection.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one())

    def sample(self) -> Rows:
        return rows_by_value(self, dict(self.first_rows))

    def _sample(self) -> dict[str, pa.Array]:
        """Of a billed table, only the columns that may play a part."""
        with self._connect() as connection:
            sql_dialects.tolerate_infinity(connection)
            if self._verbatim is not None:
                return next(sql_dialects.fetch(connection, self._verbatim, SAMPLE_ROWS))
            statement: Any = sa.select(sa.text("*")).select_from(self._relation("events"))
            if self.is_billed:
                names = list(connection.execute(statement.limit(0)).keys())
                wanted = deciding_columns(names, self.settings, self.by)
                statement = statement.with_only_columns(*map(sa.column, wanted))
            if connection.dialect.name == "bigquery" and self.settings.table:
                # BigQuery bills a LIMIT as a whole scan. It samples no view, and may draw no block.
                blocks = self._table().tablesample(sa.func.system(sa.text("1 PERCENT")), name="events")
                drawn = sa.select(*(statement.selected_columns or [sa.text("*")])).select_from(blocks)
                with suppress(sa.exc.DatabaseError):
                    columns = next(sql_dialects.fetch(connection, drawn.limit(SAMPLE_ROWS), SAMPLE_ROWS))
                    if any(map(len, columns.values())):
                        return columns
            return next(sql_dialects.fetch(connection, statement.limit(SAMPLE_ROWS), SAMPLE_ROWS))

    def within_bounds(self, columns: Columns) -> Self:
        """Have the database apply `as_of` and `lookback`, if its times are of a type that it can compare."""
        bounds = Bounds.of(columns, self.schema, self.settings, self)
        return replace(self, bounds=bounds) if self._verbatim is None else self

    def read(self, select: Select) -> Iterator[Rows]:
        names = list(select(self.schema.names))
        can_use_adbc = self.engine is None and self.url.get_backend_name() == "postgresql"
        batches = self._stream_postgres(names) if can_use_adbc else self._fetch(names)
        return (rows_by_value(self, batch) for batch in batches)

    def _fetch(self, names: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        statement = self._statement(names, _parameter) if self._verbatim is None else self._verbatim
        with self._connect() as connection:
            for batch in sql_dialects.fetch(connection, statement, _FETCH_ROWS):
                if any(map(len, batch.values())):
                    yield dict(zip(names, batch.values(), strict=True)) if self._verbatim is None else batch

    def _stream_postgres(self, names: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        rows = self._statement(names, postgres.bound).subquery()
        # Enumerations, UUIDs and the like would arrive in their binary form.
        columns = [
            rows.c[name] if _is_plain(self.schema.field(name).type) else sa.cast(rows.c[name], sa.Text)
            for name in names
        ]
        moments = self.bounds.moments if self.bounds else {}
        try:
            for batch in postgres.stream(self.url, sa.select(*columns), moments):
                yield dict(zip(names, batch.columns, strict=True))
        except (postgres.Error, OSError, pa.ArrowException) as error:
            raise self._failure(error, UnreachableError) from None

    @property
    def _query(self) -> sa.TextClause:
        """Colons are the query's own, not parameters; the line break ends a closing comment."""
        return sa.text((self.settings.query or "").strip().rstrip(";").replace(":", r"\:") + "\n")

    @property
    def _verbatim(self) -> sa.TextClause | None:
        """The query, if it cannot be a subquery."""
        is_picky = self.url.get_backend_name() in sql_dialects.PLAIN_SUBQUERIES_ONLY
        return self._query if is_picky and _NO_SUBQUERY.search(self.settings.query or "") else None

    def _table(self) -> sa.TableClause:
        dialect = self.engine.dialect if self.engine else self.url.get_dialect()()
        return sql_dialects.table_named(self.settings.table or "", self.first_rows, dialect)

    def _relation(self, alias: str) -> Any:
        if self.settings.table:
            return self._table().alias(alias)
        return self._query.columns(*map(sa.column, self.first_rows)).subquery(alias)

    def _statement(self, names: Sequence[str], bind: Callable[[str, datetime], Any]) -> Any:
        """The period's rows, and the earlier ones of each case that reaches into it.

        Rows without a time come along, for the gate to see.
        """
        events, recent = self._relation("events"), self._relation("recent")
        statement = sa.select(*(events.c[name] for name in names))
        if self.bounds is None:
            return statement
        keys, time = self.bounds.keys, events.c[self.bounds.time]
        moments = {name: bind(name, moment) for name, moment in self.bounds.moments.items()}
        so_far = statement.where((time <= moments["until"]) | time.is_(None))
        if "since" not in moments:
            return so_far
        since, linked = moments["since"], moments["linked"]
        if self.is_billed:  # One scan with a window function, since a second would be paid for.
            one, zero = (sa.literal_column(digit, sa.Integer()) for digit in "10")
            links = sa.and_(time.between(since, linked), *(events.c[key].is_not(None) for key in keys))
            is_linked = sa.func.max(sa.case((links, one), else_=zero)).over(
                partition_by=[events.c[key] for key in keys]
            )
            is_needed = sa.case((time < since, is_linked), else_=one)
            rows = so_far.add_columns(is_needed.label("drift_needed")).subquery("marked")
            return sa.select(*(rows.c[name] for name in names)).where(rows.c.drift_needed == one)
        same_case = (recent.c[key] == events.c[key] for key in keys)
        is_linked_later = sa.exists().where(recent.c[self.bounds.time].between(since, linked), *same_case)
        # Joined by OR, the two conditions would keep the database from planning a join.
        in_period = statement.where(time.between(since, moments["until"]) | time.is_(None))
        return in_period.union_all(statement.where(time < since, is_linked_later))

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        """A failure to connect is always worth a retry, and any other only if its error says so."""
        error_class: type[InputError] = InputError
        try:
            engine = self.engine or sql_dialects.create_engine(self.url, read_only=True)
            error_class = UnreachableError
            with engine.connect() as connection:
                error_class = InputError
                sql_dialects.begin_reading(connection)
                try:
                    yield connection
                finally:
                    if connection.dialect.name in ("postgresql", *sql_dialects.MYSQL):
                        connection.invalidate()  # Or a caller's pool would hand on the session's settings.
        except (sa.exc.SQLAlchemyError, ImportError) as error:
            cause = getattr(error, "orig", error)
            is_lost = getattr(error, "connection_invalidated", False) or is_passing(cause)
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


def parse_url(address: str) -> sa.URL:
    try:
        url = sa.make_url(address)
    except sa.exc.ArgumentError, ValueError:
        url = None
    # An unescaped @ would move the rest of the password into the host's name, and so into messages.
    if url is None or "@" in f"{url.host}{url.database if url.host else ''}":
        raise InputError(
            "Cannot use this database URL. Write it as dialect://user:password@host:port/database, "
            "with special characters percent-encoded."
        )
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _parameter(name: str, moment: datetime) -> Any:
    """BigQuery compares an instant only with a TIMESTAMP, and a wall-clock time only with a DATETIME."""
    return sa.bindparam(name, moment, sa.TIMESTAMP(timezone=True) if moment.tzinfo else sa.DateTime())
