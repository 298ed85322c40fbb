"""What keeps a collar's processor awake: counted in a replay, or predicted from the settings."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.hardware.boards import KB, STACK_BYTES
from aar_firmware.collar import CollarPlan

_CYCLES_AN_INSTRUCTION = 1.5  # outside the model, where loads of two cycles are about half of the work

# Fitted to replays of all three sensors. A test holds the prediction to a replay.
_PER_TAP, _PER_OUTPUT, _PER_WORD, _PER_DRAIN = 3.5, 30, 70, 900  # instructions
_TRANSFERS_A_DRAIN, _BYTES_A_DRAIN = 3, 8
_WAKE_UPS_A_PERIOD = 14  # mostly transfers to the flash chip
_OTHER_RAM_BYTES = 12 * KB


class Activity(BaseModel):
    """For each second, but for the RAM."""

    source: Literal["replay", "predicted"]
    instructions: float | None
    cycles: float
    bus_bytes: float
    wake_ups: float
    ram_bytes: int


def replayed_activity(plan: CollarPlan, totals: Array, model: tuple[int, int], static_ram_bytes: int) -> Activity:
    """`totals` has the seconds, instructions, bus bytes and wake-ups so far, at each of several windows.

    `model` has the instructions and the cycles of one window.
    """
    model_instructions, model_cycles = np.divide(model, plan.sampling.shape.seconds).tolist()
    seconds, *counts = totals[-1] - totals[0]
    instructions, bus_bytes, wake_ups = np.divide(counts, seconds).tolist()
    rest = max(0, instructions - model_instructions)
    return Activity(
        source="replay",
        instructions=round(instructions),
        cycles=round(model_cycles + _CYCLES_AN_INSTRUCTION * rest),
        bus_bytes=round(bus_bytes, 1),
        wake_ups=round(wake_ups, 2),
        ram_bytes=STACK_BYTES + static_ram_bytes,
    )


def predicted_activity(plan: CollarPlan, model_cycles: int) -> Activity:
    sampling, shape = plan.sampling, plan.sampling.shape
    outputs, drains = shape.rate_hz * len(shape.channels), 1000 / sampling.drain_ms
    filtering = outputs * (_PER_OUTPUT + _PER_TAP * sampling.taps.shape[1])
    rest = filtering + _PER_WORD * sampling.words_per_second + _PER_DRAIN * drains
    return Activity(
        source="predicted",
        instructions=None,
        cycles=round(model_cycles / shape.seconds + _CYCLES_AN_INSTRUCTION * rest),
        bus_bytes=round(sampling.imu.word_bytes * sampling.words_per_second + _BYTES_A_DRAIN * drains, 1),
        wake_ups=round((1 + _TRANSFERS_A_DRAIN) * drains + _WAKE_UPS_A_PERIOD / plan.schedule.period_seconds, 2),
        ram_bytes=STACK_BYTES + _OTHER_RAM_BYTES + 2 * sampling.queue_windows * shape.steps * len(shape.channels),
    )
