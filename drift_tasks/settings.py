"""The validated settings behind the Python API, the command line and the operators.

Each stage takes its own group. This module is imported when a DAG is parsed, so it stays light.
"""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from drift_tasks.errors import InputError
from drift_tasks.setting_types import (
    CasesOrDuration,
    ColumnList,
    ColumnText,
    Conditions,
    Duration,
    Format,
    LastMoment,
    Moment,
    NameList,
    Pattern,
    Perspectives,
    Zone,
)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """Validate a user's options. `None` stands for the default."""
        unset = {name for name in cls.model_fields if options.get(name) is None}
        try:
            return cls(**{name: value for name, value in options.items() if name not in unset})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                cause = (
                    f"There is no setting {problem['loc'][0]!r}. Choose from {', '.join(cls.model_fields)}"
                )
            elif problem["type"] == "missing":
                cause = f"The setting {problem['loc'][0]} is needed"
            elif problem["loc"]:
                cause = f"Cannot use {problem['loc'][0]}={problem['input']!r}: {cause[0].lower()}{cause[1:]}"
            raise InputError(f"{cause}.") from None

    def only[Group: Settings](self, group: type[Group]) -> Group:
        """The part of these settings that belongs to one group."""
        return group.model_construct(**{name: getattr(self, name) for name in group.model_fields})


class ReadSettings(Settings):
    """How a source becomes ordered cases."""

    case: str | None = None
    """The column of case ids. Usual names are recognised."""
    activity: ColumnText | None = None
    """The column of activities, or several whose values are joined. Usual names are recognised."""
    timestamp: ColumnText | None = None
    """The column of event times, or of date and time. Usual names are recognised; `none` keeps row order."""
    start_timestamp: ColumnText | None = None
    """The column of when each event's work began. Usual names are recognised; `none` reads none."""
    resource: str | None = None
    """The column of who did the work, to be watched."""
    attributes: ColumnList = ()
    """The columns to watch and to search for segments, or `auto` for all that suit."""
    milestones: ColumnList = ()
    """For a table with a row per case: its time columns, each of which is an activity."""
    message: str | None = None
    """A column of free text, whose templates become the activities."""
    keep: Conditions = ()
    """Read only the rows that have these values, or any value: `program=sshd,sudo;user`."""
    format: Format | None = None
    """The reader, whatever the file's name, such as csv, xlsx, syslog, access, cloudtrail or zeek."""
    pattern: Pattern | None = None
    """For other text logs: a regular expression whose named groups are the columns."""
    sequence: str | None = None
    """A numeric column that orders the events of a case at equal times."""
    order: Literal["start", "end", "file"] = "start"
    """Sort cases by their first event, their last event or their first appearance."""
    timezone: Zone = "UTC"
    """The zone of event times that carry no offset."""
    time_format: str | None = None
    """How times are spelled: a strptime pattern, epoch_s, epoch_ms, epoch_us, epoch_ns or excel."""
    lifecycle: Literal["all", "complete"] = "all"
    """Keep all events, with any transition but `complete` joined to the name, or completions only."""
    lifecycle_column: str | None = None
    """The column of lifecycle transitions. Usual names are recognised; `none` reads none."""
    session_keys: ColumnList = ()
    """For logs without a case id: the columns that identify an actor, each with any fallbacks."""
    session_gap: Duration | None = None
    """The longest inactivity within a case. A longer one starts a new case."""
    table: ColumnText | None = None
    """A database's table, as [catalog.][schema.]table, or a workbook's sheet. Several are read as one."""
    query: Annotated[str | None, Field(exclude=True)] = None  # It may hold secrets, so it is never stored.
    """The query to read, when the source is a database."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    labels: str | None = None
    """For one-trace-a-line files: a file with one label a line, read as the column `label`."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of rows that may be unusable. They are set aside instead of stopping the run."""
    suite: str | None = None
    """A Great Expectations suite of your own, as a JSON file, to run on the rows."""
    as_of: Moment | None = None
    """See events up to this time (ISO 8601; UTC without an offset). By default, the last event's."""
    lookback: Duration | None = None
    """Take in, whole, every case with an event within this time before `as_of`."""

    @model_validator(mode="before")
    @classmethod
    def _raw_logs_have_sessions(cls, options: dict[str, Any]) -> dict[str, Any]:
        has_sessions = options.get("format") in ("syslog", "access", "cloudtrail") and not options.get("case")
        return {"session_gap": "30m", **options} if has_sessions else options

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if self.session_keys and self.session_gap is None:
            raise ValueError("session_keys needs session_gap, such as 30m")
        if self.pattern and self.format:
            raise ValueError("pattern and format each choose the reader. Give one of them")
        for name in ("activity", "timestamp", "start_timestamp", "message", "lifecycle_column"):
            if self.milestones and getattr(self, name):
                raise ValueError(f"milestones are the activities and their times, so leave {name} out")
        return self


class PendingSettings(Settings):
    max_case_duration: Duration | None = None
    """The longest that a case takes; younger cases are pending. By default, judged from the log."""


class PartitionSettings(PendingSettings, ReadSettings):
    name: Annotated[str, Field(min_length=1)] | None = None
    """The audit's name. By default, the name of the source's file, folder or table."""
    by: ColumnText | None = None
    """A column, or several, whose values split the log into streams, each audited on its own."""
    partitions: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The number of pieces of work. By default it follows the log's size. Results do not depend on it."""


class DetectSettings(Settings):
    method: Literal["multiscale", "c2d2", "crier", "r-crier"] = "multiscale"
    """The drift detector."""
    min_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """multiscale: the smallest share of cases that a change must touch."""
    min_duration: CasesOrDuration | None = None
    """multiscale: how long a change must last to be a drift, in cases (500) or in time (3d)."""
    window: Annotated[int, Field(ge=3)] | None = None
    """c2d2, crier and r-crier: the window in cases. By default it is adjusted to the log."""
    miner: Literal["inductive", "heuristics"] = "inductive"
    """c2d2, crier and r-crier: the discovery algorithm."""
    fitness: Literal["rt", "alignment"] = "rt"
    """c2d2, crier and r-crier: the share of replayable traces, or alignment-based fitness."""
    noise: Annotated[float, Field(ge=0, lt=1)] | None = None
    """r-crier: the share of noisy cases. By default it is estimated."""

    @model_validator(mode="after")
    def _options_fit_the_method(self) -> Self:
        thesis = ("window", "miner", "fitness")
        taken = {"multiscale": ("min_share", "min_duration"), "r-crier": (*thesis, "noise")}
        for name, field in DetectSettings.model_fields.items():
            if (
                name not in ("method", *taken.get(self.method, thesis))
                and getattr(self, name) != field.default
            ):
                raise ValueError(
                    f"The method {self.method} takes no {name}. Leave it out or choose another method"
                )
        return self


class MineSettings(Settings):
    support: Annotated[float, Field(gt=0, le=1)] = 0.9
    """The share of cases in which activities must occur for rules about them to be mined."""


class BaselineSettings(Settings):
    false_alarms: Annotated[float, Field(gt=0, lt=1)] = 0.01
    """The share of normal cases that a baseline may flag."""


class MaskSettings(Settings):
    mask_case_ids: bool = False
    """Hide case ids, resources and attribute values in all that is shown. The tables keep them."""


class MergeSettings(MaskSettings):
    export_models: bool = False
    """Also write each regime's process model as PNML and BPMN."""


class ClusterSettings(Settings):
    workers: PositiveInt | None = None
    """The processes of an embedded cluster. By default on threads, unless many streams repay starting one."""
    memory_limit: str | None = None
    """The memory of each embedded worker, such as 2GB. By default, an equal share of all there is."""
    scheduler: str | None = None
    """The address of an existing Dask scheduler, instead of the embedded cluster."""
    tls_ca_file: str | None = None
    """For a tls:// scheduler: the certificate authority's file."""
    tls_cert: str | None = None
    """For a tls:// scheduler: the client's certificate file."""
    tls_key: str | None = None
    """For a tls:// scheduler: the client's key file."""


class AuditSettings(ClusterSettings, MergeSettings, MineSettings, DetectSettings, PartitionSettings):
    """Everything that a drift audit takes."""


class ScreenSettings(ClusterSettings, MergeSettings, PartitionSettings):
    """Everything that checking a log against a specification takes."""


class StagingSettings(ClusterSettings, PartitionSettings):
    """What a command takes that prints its result instead of publishing it."""

    staging: str | None = None
    """Where to keep working data, which a scheduler's workers must reach. By default, a temporary folder."""


class PagingSettings(Settings):
    """Which findings are worth an alert. Trouble with the feed always is, since it blinds all else."""

    alert_perspectives: Perspectives = ()
    """Alert only on these perspectives: flow, time, volume, resource, data, rules. By default, on all."""
    alert_min_cases: NonNegativeInt = 0
    """Alert on a finding only once it has touched this many cases."""


class MuteSettings(Settings):
    """A mute covers the findings that begin between its dates and match all else that it names."""

    since: Moment
    """The first moment covered (ISO 8601; UTC without an offset)."""
    until: LastMoment
    """The last moment covered. A date alone takes in that whole day."""
    activities: NameList = ()
    """Only findings about any of these activities, separated by commas."""
    attributes: NameList = ()
    """Only findings about, or confined by, any of these columns."""
    streams: NameList = ()
    """Only findings in these streams."""
    perspectives: Perspectives = ()
    """Only findings of these perspectives: flow, time, volume, resource, data, rules, feed."""
    reason: str | None = None
    """Why, for those who read the status later."""

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.until <= self.since:
            raise ValueError("A mute must end after it begins. Give a later time as until")
        return self


class ReplaySettings(MaskSettings, DetectSettings, PendingSettings, ReadSettings):
    """What an audit takes, but for where and how it runs. `as_of` is that of the last run."""

    by: ColumnText | None = None
    """A column, or several, whose values split the log into streams, each audited on its own."""
    every: Duration = timedelta(days=1)
    """The time between two runs."""
    start: Moment | None = None
    """The first run's `as_of`. By default, when the first `lookback` is full."""


class CompareSettings(MaskSettings, ReadSettings):
    """How one log is split into the two that are compared."""

    at: Moment | None = None
    """Compare the cases that started before this time with those that started since."""
    by: str | None = None
    """Compare the cases with two values of this column."""
    values: NameList = ()
    """The two values of `by`, if it has more."""


class PruneSettings(Settings):
    keep: PositiveInt | None = None
    """Keep this many of each audit's latest runs."""
    older_than: Duration | None = None
    """Delete the runs whose `as_of` is longer ago than this, such as 90d."""
    audit: str | None = None
    """Prune only the audit of this name."""
