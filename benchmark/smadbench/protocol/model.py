"""What a protocol can say."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    PlainSerializer,
    Tag,
    model_serializer,
    model_validator,
)

from smadbench.errors import nearest


def percent(value: object) -> float | None:
    """The fraction that text such as `10%` or `12,5 %` means; None for anything else."""
    if isinstance(value, str) and (match := re.fullmatch(r"\s*(\d+([.,]\d+)?)\s*%\s*", value)):
        return float(match[1].replace(",", ".") + "e-2")
    return None


def percent_text(share: float) -> str:
    return f"{round(100 * share, 6):g}%"


def _share(value: object) -> float:
    if (share := percent(value)) is not None:
        return share
    if isinstance(value, int | float) and 0 <= value < 1:
        return value
    raise ValueError("write a percentage with its sign, such as 20%")


def as_list(value: object) -> Sequence[object]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("it needs at least one entry")
    names = [getattr(value, "label", value) for value in values]
    counts = Counter(repr(name) if isinstance(name, dict | list) else name for name in names)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{twice[0]} is listed twice")
    return values


Listed = BeforeValidator(as_list)
Distinct = AfterValidator(_distinct)
_DistinctIfAny = AfterValidator(lambda values: values and _distinct(values))
Lower = BeforeValidator(lambda v: str(v).strip().lower() if isinstance(v, str | int) else v)
Share = Annotated[float, BeforeValidator(_share), PlainSerializer(percent_text, when_used="json")]
Name = Annotated[str, Lower]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Selection = Literal["d_eer", "auc"]
CONDITIONS = (
    "jpeg_15kb",
    "simulated_print_scan_300",
    "simulated_print_scan_600",
    "sharpened_morphs",
    "low_resolution",
)


def _condition(name: str) -> str:
    if name not in CONDITIONS:
        raise ValueError(f"there is no such condition. {nearest(name, CONDITIONS)}")
    return name


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Align(Section):
    scale: Annotated[float, BeforeValidator(lambda v: percent(v) or v), Field(gt=0, le=2)] = 0.9
    size: Annotated[int, Field(ge=32, le=1024)] = 369
    max_failures: Annotated[Share, Field(le=1)] = 0.05


class Step(Section):
    """Synthetic bona fide images to add, as a share of the real ones; or synthetic data only."""

    share: Share | None
    count: Annotated[int, Field(ge=0)] | None = None

    @property
    def label(self) -> str:
        return "only" if self.share is None else percent_text(self.share)

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, value: object) -> object:
        if isinstance(value, dict | Step):
            return value
        return {"share": None if str(value).strip().lower() == "only" else value}

    @model_serializer
    def _to_word(self) -> str | dict[str, str | int]:
        return self.label if self.count is None else {"share": self.label, "count": self.count}


class Synthetic(Section):
    source: Name
    steps: Annotated[tuple[Step, ...], Listed, Distinct]


class Range(Section):
    """A span that TPE searches. It gives whole numbers if the detector's field is whole."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range must start above 0")
        return self


Dimension = Annotated[
    Annotated[Range, Tag("(range)")]
    | Annotated[tuple[JsonValue, ...], Listed, Distinct, Tag("(grid)")],
    Discriminator(lambda value: "(range)" if isinstance(value, dict | Range) else "(grid)"),
]


class DetectorEntry(Section):
    """A detector's settings. The detector itself checks every key but these three."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    like: Name | None = None
    search: dict[str, Dimension] = {}


class Tuning(Section):
    select: Annotated[Selection, Lower] = "d_eer"
    prune: bool = True
    rungs: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Listed, Distinct] = (3, 9, 27, 81)
    trials: Annotated[int, Field(ge=1, le=1000)] = 16
    batch: Annotated[int, Field(ge=1)] = 4
    every_step: bool = False


Wanted = dict[Name, Annotated[tuple[Name, ...], Listed, Distinct]]
"""The values to keep, by column."""


class Rows(Section):
    train: Wanted = {}
    test: Wanted = {}


class Protocol(Section):
    description: str = ""
    train: Annotated[tuple[Name, ...], Listed, _DistinctIfAny] = ()
    test: Annotated[tuple[Name, ...], Listed, Distinct]
    validation: Annotated[Share, Field(gt=0, lt=1)] = 0.2
    matrix: bool = False
    rows: Rows = Rows()
    probes: Annotated[int, Field(ge=0, le=100)] = 0
    leave_out: Annotated[Literal["tool"] | None, Lower] = None
    holdout: Annotated[Share, Field(gt=0, lt=1)] = 0.2
    split_seed: Seed = 0
    cleared_pairs: Annotated[tuple[Name, ...], Listed] = ()
    align: Align = Align()
    synthetic: Synthetic | None = None
    conditions: Annotated[tuple[Annotated[Name, AfterValidator(_condition)], ...], Listed] = ()
    seeds: Annotated[tuple[Seed, ...], Listed, Distinct] = (0,)
    tuning: Tuning = Tuning()
    detectors: dict[str, DetectorEntry] = {}

    @property
    def datasets(self) -> tuple[str, ...]:
        source = (self.synthetic.source,) if self.synthetic else ()
        return tuple(dict.fromkeys(self.train + self.test + source))


def keys_at(path: tuple[str | int, ...]) -> list[str]:
    """The keys that the section at `path` accepts."""
    if "search" in path:
        return list(Range.model_fields)
    section: type[BaseModel] = Protocol
    for key in path:
        if key in section.model_fields:
            annotation = section.model_fields[str(key)].annotation
            kinds = (annotation, *get_args(annotation))
            section = next(k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
    return list(section.model_fields)
