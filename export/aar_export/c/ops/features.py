"""Lowers handcrafted features and derived signals to the tables of kernels/aar_features.h."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.features.catalogue import Feature
from aar.features.fft import plan
from aar.features.series import bin_hz
from aar.features.signals import SIGNALS, Posture, columns, smoothing
from aar.graph.core import Node
from aar.graph.ops.features import Features, Signals
from aar.sensor import WindowShape
from aar_export.c.source import CSource
from aar_export.c.steps import OUT, SCRATCH, In, Rules, Step, call

_ENTRY_BYTES = 12  # of a stage or a feature, with 32-bit pointers
_SORT_TABLE_BYTES = 512
_NAMES_SHOWN = 20
_PREPARED = ("moments", "order", "spectrum")  # these families have a stage; the others read the signal as it is


@dataclass
class _Stage:
    function: str
    columns: Sequence[int] = (0,)
    index: int = 0
    features: dict[int, Feature] = field(default_factory=dict)  # by output


class _Program:
    """Stages in the order that they run, with the kernel files and the work area that they need."""

    def __init__(self, shape: WindowShape) -> None:
        self.shape = shape
        self.stages: list[_Stage] = []
        self.families: set[str] = set()
        self.highpass_hz: float | None = None
        self._posture: Posture | None = None
        self._sorts_posture = False

    def add(self, family: str, stage: _Stage) -> None:
        self.families.update([family], (feature.statistic.family for feature in stage.features.values()))
        self.stages.append(stage)

    def high_pass(self, cutoff_hz: float) -> None:
        self.highpass_hz = cutoff_hz
        self.add("signals", _Stage("aar_high_pass"))

    def signal(self, name: str, features: dict[int, Feature]) -> None:
        """Make a signal, and compute its features with one stage for each family."""
        signal, sources = SIGNALS[name], columns(self.shape, name)
        if signal.posture not in (None, self._posture):
            self.add("signals", _Stage(f"aar_posture_{signal.posture}", sources))
            self._posture = signal.posture
            self._sorts_posture |= signal.posture == "median"
        direct = {i: feature for i, feature in features.items() if feature.statistic.family not in _PREPARED}
        self.add("signals", _Stage(f"aar_signal_{signal.kind}", sources, signal.axis, direct))
        for family in _PREPARED:
            if members := {i: feature for i, feature in features.items() if feature.statistic.family == family}:
                self.add(family, _Stage(f"aar_prepare_{family}", features=members))

    def step(self, node: Node, source: CSource, scaling: Array | None) -> Step:
        source.use("aar_features", *(f"aar_feature_{family}" for family in self.families))
        steps, channels = self.shape.steps, len(self.shape.channels)
        work_offset = 4 * -(-steps // 2)
        filtered_offset = work_offset + self._work_bytes()
        stages = [f"{s.function}, {_braced(s.columns)}, {s.index}, {len(s.features)}" for s in self.stages]
        features = [
            f"{source.function(_kernel(feature))}, {output}, {_braced(feature.arguments or [0])}"
            for stage in self.stages
            for output, feature in stage.features.items()
        ]
        source.functions.update(stage.function for stage in self.stages)
        source.constant_bytes += _ENTRY_BYTES * (len(stages) + len(features))
        params = source.struct(
            "aar_features_params",
            "features",
            stages=_table("aar_stage", stages),
            features=_table("aar_feature", features),
            fft=_fft(source, steps) if "spectrum" in self.families else None,
            scaling=scaling,
            smoothing=smoothing(self.shape, self.highpass_hz) if self.highpass_hz else 0,
            bin_hz=bin_hz(self.shape),
            work_offset=work_offset,
            filtered_offset=filtered_offset,
            stage_count=len(stages),
            steps=steps,
            channels=channels,
            output_columns=node.tensor.channels,
        )
        scratch_bytes = filtered_offset + (2 * steps * channels if self.highpass_hz else 0)
        return Step(node, call("aar_features", params, In(0), OUT, SCRATCH), scratch_bytes=scratch_bytes)

    def _work_bytes(self) -> int:
        """The most that any stage needs, as the kernels' headers state it."""
        steps = self.shape.steps
        sorts = self._sorts_posture or not self.families.isdisjoint(["order", "patterns"])
        return max(
            4 * steps + _SORT_TABLE_BYTES if sorts else 0,
            4 * steps if "moments" in self.families else 0,
            8 * plan(steps).bins if "spectrum" in self.families else 0,
        )


def _lower(node: Node, op: Features | Signals, source: CSource) -> Step:
    """Features of tsfel or tsfresh are refused."""
    program = _Program(op.shape(node.source.rows))
    scaling = _add_features(program, op) if isinstance(op, Features) else _add_signals(program, op)
    return program.step(node, source, scaling)


def _add_features(program: _Program, op: Features) -> Array | None:
    if op.highpass_hz:
        program.high_pass(op.highpass_hz)
    by_signals = _by_signals(op, program.shape)
    for name in SIGNALS:  # in this order, rotated axes of one posture are together
        if (name,) in by_signals:
            program.signal(name, by_signals.pop((name,)))
    for pair, features in by_signals.items():
        sources = [program.shape.channels.index(name) for name in pair]
        program.add("pairs", _Stage("aar_prepare_pairs", sources, features=features))
    if not op.scaling:
        return None
    program.add("output", _Stage("aar_scale_features"))
    s = op.scaling
    return np.stack([s.median, s.gain, s.power, s.mean, s.weight], axis=1)


def _add_signals(program: _Program, op: Signals) -> Array:
    for index, name in enumerate(op.names):
        program.signal(name, {})
        if op.dft:
            program.add("spectrum", _Stage("aar_prepare_spectrum"))
        program.add("output", _Stage("aar_write_spectrum" if op.dft else "aar_write_samples", index=index))
    return np.stack([op.offset, op.gain], axis=1)


def _by_signals(op: Features, shape: WindowShape) -> dict[tuple[str, ...], dict[int, Feature]]:
    groups: dict[tuple[str, ...], dict[int, Feature]] = defaultdict(dict)
    lacking = []
    for output, feature in enumerate(op.extractor(shape.steps).features):
        if isinstance(feature, Feature):
            groups[feature.signals][output] = feature
        else:
            lacking.append(op.names[output])
    if lacking:
        more = f" and {len(lacking) - _NAMES_SHOWN} more" if len(lacking) > _NAMES_SHOWN else ""
        raise ModelError(
            f"these features have no C kernel: {', '.join(lacking[:_NAMES_SHOWN])}{more}. "
            "tsfel's and tsfresh's sets are for studies on a PC; to export, train again without --features"
        )
    return groups


def _fft(source: CSource, steps: int) -> str:
    fft = plan(steps)
    twiddles = np.concatenate([np.moveaxis(table, 0, -1).ravel() for table in (*fft.twiddles, fft.untangle)])
    source.use("aar_fft")
    radices = np.array(fft.radices, np.uint8)
    return source.struct("aar_fft", "fft", order=fft.order, radices=radices, twiddles=twiddles, bins=fft.bins)


def _kernel(feature: Feature) -> str:
    return f"aar_feature_{feature.statistic.name}"


def _braced(numbers: Sequence[int]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"


def _table(entry_type: str, entries: list[str]) -> str | None:
    body = "".join(f"\n    {{{entry}}}," for entry in entries)
    return f"(const {entry_type}[]){{{body}\n}}" if entries else None


RULES: Rules = {Features: _lower, Signals: _lower}
