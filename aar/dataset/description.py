"""dataset.toml: what the files themselves do not say."""

import datetime
import json
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from aar.dataset.names import name_key
from aar.dataset.units import ACCELERATIONS, SECONDS, TURNING_RATES, unit_key
from aar.dataset.zones import zone_named
from aar.errors import DataError
from aar.windows import MAX_RATE_HZ

FILE_NAME = "dataset.toml"
MAX_BYTES = 1 << 20

_T = TypeVar("_T")


def _unit_of(known: dict[str, float]) -> AfterValidator:
    def check(unit: str) -> str:
        if unit_key(unit) not in known:
            raise ValueError(f"{unit!r} is not one of {', '.join(known)}")
        return unit_key(unit)

    return AfterValidator(check)


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
    return name


def _zone_name(name: str) -> str:
    zone_named(name)
    return name


OneOrMore = Annotated[list[_T], BeforeValidator(lambda given: given if isinstance(given, list) else [given])]
Positive = Annotated[float, Field(gt=0, strict=True)]
Number = Annotated[float, Field(strict=True)]
Column = str | Annotated[int, Field(ge=1, strict=True)]  # a name, or a position from 1
Moment = Number | datetime.datetime | datetime.time
Encoding = Annotated[str, AfterValidator(_text_encoding)]
DateOrder = Literal["day-first", "month-first"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        for key in given.keys() - cls.model_fields.keys() if isinstance(given, dict) else ():
            if key in Description.model_fields:
                raise ValueError(f"{key} belongs at the top of the file, above the first [section]")
            choices = get_close_matches(key.lower(), cls.model_fields, n=1) or cls.model_fields
            raise ValueError(f"there is no setting {key!r}; use {' or '.join(choices)}")
        return given


class Columns(_Section):
    animal: Column | None = None
    date: Column | None = None
    time: Column | None = None
    label: OneOrMore[Column] | None = None
    ax: Column | None = None
    ay: Column | None = None
    az: Column | None = None
    gx: Column | None = None
    gy: Column | None = None
    gz: Column | None = None


class Units(_Section):
    accelerometer: Annotated[str, _unit_of(ACCELERATIONS)] | None = None
    gyroscope: Annotated[str, _unit_of(TURNING_RATES)] | None = None
    counts_per_g: Positive | tuple[Positive, Positive, Positive] | None = None
    zero: Number | tuple[Number, Number, Number] | None = None  # what the accelerometer reads at 0 g
    counts_per_dps: Positive | None = None
    missing: OneOrMore[Number] = []  # what the logger writes in place of a reading
    check: bool = True

    @model_validator(mode="after")
    def _one_unit_each(self) -> "Units":
        if (self.accelerometer and self.counts_per_g) or (self.gyroscope and self.counts_per_dps):
            raise ValueError("give a sensor either a unit or counts, not both")
        return self


class Time(_Section):
    rate_hz: Annotated[Positive, Field(le=MAX_RATE_HZ)] | None = None
    unit: Annotated[str, _unit_of(SECONDS)] | None = None
    dates: DateOrder | None = None
    format: str | None = None
    zone: Annotated[str, AfterValidator(_zone_name)] | None = None


class Labels(_Section):
    map: dict[str, str] = {}
    keep: OneOrMore[str] | None = None
    unlabelled: OneOrMore[str] = []
    rest: Annotated[str, Field(min_length=1)] | None = None
    multi_label: bool | None = None
    offset: dict[str, Number] = {}

    def offset_of(self, animal: str) -> float:
        """The seconds to add to the times of this animal's labels."""
        return sum(seconds for name, seconds in self.offset.items() if name_key(name) == name_key(animal))


class WindowRules(_Section):
    shortest_bout: Annotated[float, Field(ge=0)] = 0.0
    majority: bool = False
    balance: bool = False


class Rescale(_Section):
    files: OneOrMore[str]
    animal: str | None = None
    start: Moment | None = None
    stop: Moment | None = None
    accelerometer: Positive = 1.0
    gyroscope: Positive = 1.0


class Annotations(_Section):
    files: OneOrMore[str]
    subjects: dict[str, str] = {}
    start: Literal["observation date", "recording"] | Moment | dict[str, Moment] | None = None
    offset: Number | None = None
    repeated_hour: Literal["first", "second"] | None = None
    tiers: OneOrMore[str] | None = None
    covers: Literal["observation", "recording"] = "observation"
    columns: dict[Literal["start", "stop", "label", "animal"], str] = {}
    encoding: Encoding | None = None
    sheet: str | None = None
    time: Time = Time()


class Description(_Section):
    folder: str = "."
    files: OneOrMore[str] = []
    exclude: OneOrMore[str] = []
    exclude_animals: OneOrMore[str] = []
    keep_repeats: bool = False
    encoding: Encoding | None = None
    sheet: str | None = None
    columns: Columns = Columns()
    units: Units = Units()
    time: Time = Time()
    labels: Labels = Labels()
    windows: WindowRules = WindowRules()
    rescale: OneOrMore[Rescale] = []
    annotations: OneOrMore[Annotations] = []
    animal_prefix: str = ""
    sources: OneOrMore["Description"] = []

    @model_validator(mode="after")
    def _plain_sources(self) -> "Description":
        if any(source.model_fields_set & {"sources", "windows"} for source in self.sources):
            raise ValueError("[windows] and [[sources]] hold for the whole dataset, and cannot stand in a source")
        return self

    def of_source(self, source: "Description") -> "Description":
        """This description with each setting that `source` states in place of its own."""
        stated = _stated(source)
        for name, section in stated.items():
            if isinstance(section, _Section):
                own = _stated(section)
                replaced = {_RIVALS[key]: None for key in own if key in _RIVALS}
                stated[name] = getattr(self, name).model_copy(update=replaced | own)
        return self.model_copy(update=stated | {"sources": []})


_RIVALS = {"accelerometer": "counts_per_g", "gyroscope": "counts_per_dps"}  # two ways to say one thing
_RIVALS |= {counts: unit for unit, counts in _RIVALS.items()}


def _stated(section: _Section) -> dict[str, Any]:
    return {name: getattr(section, name) for name in section.model_fields_set}


def read_description(path: Path) -> Description:
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is over {MAX_BYTES:,} bytes, too large for a description.")
    try:
        return Description.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(
            f'{path} is not valid TOML: {error}. Text needs straight quotes ("), numbers a decimal point, and paths /.'
        ) from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(
            part
            for part in fault["loc"][: 3 + 2 * (fault["loc"][:1] == ("sources",))]
            if isinstance(part, str) and part.isidentifier()
        )
        raise DataError(f"{path}: {place or 'top level'}: {fault['msg'].removeprefix('Value error, ')}.") from None


def toml(value: object) -> str:
    """Text, a number or a list of them, as one writes it in dataset.toml."""
    return json.dumps(value, ensure_ascii=False)
