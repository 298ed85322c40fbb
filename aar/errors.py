"""Faults that a user can put right. Commands print these without a traceback."""


class AarError(Exception):
    """The message names the cause and, where there is one, the fix."""


class DataError(AarError):
    """Recordings, labels or their description cannot be used as they are."""


class ModelError(AarError):
    """A model cannot be trained, traced, quantised or fitted to a budget."""


class StoreError(AarError):
    """A run or an export is missing, damaged, stale or in use."""


class ToolError(AarError):
    """A compiler, emulator or optional package is missing or failed."""


class DeviceError(AarError):
    """A board or its link misbehaved."""


def missing_extra(what: str, extra: str) -> ToolError:
    """The project is on no package index, so an extra is installed from its folder."""
    return ToolError(f'{what} needs the {extra} extra; in a clone of aar-edge, run: pip install ".[{extra}]"')
