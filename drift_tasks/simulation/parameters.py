"""What a simulated log looks like."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from drift_tasks.setting_types import Duration, Moment
from drift_tasks.settings import Settings

Simple = Literal["cb", "cd", "cf", "cm", "cp", "lp", "pl", "pm", "re", "rp", "sw"]
Pattern = Literal[Simple, "IOR", "IRO", "OIR", "ORI", "RIO", "ROI"]
Transition = Literal["sudden", "linear", "gaussian", "exponential", "constant"]


class SimulationSettings(Settings):
    cases: PositiveInt = 5000
    """The number of cases."""
    process: Literal["loan", "random"] = "loan"
    """The loan application process, or a random process tree."""
    activities: Annotated[int, Field(ge=10, le=2000)] = 20
    """The number of activities in a random process."""
    pattern: Pattern = "re"
    """The change that each drift makes or undoes."""
    drifts: NonNegativeInt = 9
    """The number of drifts, evenly spaced. With 0 the process is stable."""
    transition: Transition = "sudden"
    """How the share of new cases rises during a drift."""
    transition_cases: PositiveInt = 200
    """How many cases a gradual drift lasts."""
    noise: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of cases in which one event is added, dropped or swapped with the next."""
    start: Moment = datetime(2025, 1, 1, tzinfo=UTC)
    """When cases begin to arrive (ISO 8601)."""
    period: Duration = timedelta(days=180)
    """The time over which cases arrive."""
    in_flight: Annotated[float, Field(gt=0, le=1e6)] = 10.0
    """How many cases are in progress at once, on average."""
    seed: NonNegativeInt = 0
    """The same settings and seed give the same log."""

    @property
    def drift_width(self) -> int:
        return 0 if self.transition == "sudden" else self.transition_cases

    @model_validator(mode="after")
    def _drifts_fit(self) -> Self:
        needed = self.drifts * (self.drift_width + 1) + 1
        if self.cases < needed:
            raise ValueError(
                f"{self.drifts} such drifts need at least {needed} cases. Raise cases, or lower drifts or "
                "transition_cases"
            )
        return self
