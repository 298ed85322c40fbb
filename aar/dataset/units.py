"""The units that loggers write, each as a number of g, degrees a second or seconds."""

import math
import re
import unicodedata

STANDARD_GRAVITY = 9.80665
ACCELERATIONS = {"g": 1.0, "mg": 0.001, "m/s2": 1 / STANDARD_GRAVITY}
TURNING_RATES = {"deg/s": 1.0, "mdeg/s": 0.001, "rad/s": 180 / math.pi}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "days": 86400.0}

_SPELLINGS = {
    "m/s2": "ms2 ms-2 m/s/s mss mps2",
    "mg": "millig",
    "deg/s": "°/s o/s dps degs degrees/s degree/s",
    "mdeg/s": "mdps",
    "rad/s": "rads rads-1 radians/s",
    "s": "sec secs seconds",
    "ms": "msec millis milliseconds",
    "us": "\N{GREEK SMALL LETTER MU}s micros microseconds",
    "ns": "nanoseconds",
    "min": "minutes",
    "h": "hours",
}
_KEYS = {spelling: key for key, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def unit_key(written: str) -> str:
    """The spelling of `written` that the tables above use."""
    text = unicodedata.normalize("NFKC", written).lower().replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"[\s^*·_()\[\]]", "", text).replace("/sec", "/s")
    return _KEYS.get(text, text)


def is_unit(written: str) -> bool:
    key = unit_key(written)
    return key in ACCELERATIONS or key in TURNING_RATES or key in SECONDS
