"""What a bench finds. The field names are the keys of `aar-host bench --json`."""

from typing import Literal

from pydantic import BaseModel

from aar_host.collar.battery import Battery


class Count(BaseModel):
    """For one window, from its raw samples to the answer."""

    median: int | None
    min: int | None = None  # these two only where every window was counted
    max: int | None = None
    source: Literal["measured", "emulated", "estimated"] | None


class Cost(BaseModel):
    instructions: Count
    cycles: Count
    latency_ms: float | None  # the cycles at the board's clock


class Size(BaseModel):
    model: int | None  # None if the device's firmware was not built from this export by aar-firmware
    total: int


class Payload(BaseModel):
    """Bytes to send for one window."""

    window: int
    features: int
    label: int | None


class LayerCost(BaseModel):
    name: str
    kernel: str
    macs: int
    instructions: int
    share: float  # of all instructions
    instructions_per_mac: float | None
    cycles: int | None  # estimated


class Mismatch(BaseModel):
    window: int
    parts: list[str]


class BenchResult(Cost):
    """Instructions, cycles and latency are those of the full answer: vector, scores and label.

    For a model with memory they are those of one aar_step.
    """

    board: str
    core: str
    clock_hz: int
    emulated: bool
    emulator: str | None = None  # QEMU, Renode or Unicorn; None on a port
    compiler: str | None = None  # None if the device holds some other build
    tuned_for: str | None = None  # the export's core
    model_hash: str
    kernels: str | None
    synthetic: bool
    imported: bool  # its synthetic windows are then seeded random noise
    held_out: bool
    windows: int
    decisions: int = 0  # windows whose aar_step decision and state were checked too
    state_bytes: int = 0  # of a model with memory, which is part of `ram_bytes`
    mismatches: int
    first_mismatches: list[Mismatch]
    tolerance: str | None  # None: compared byte for byte
    label_agreement: float | None
    label_only: Cost
    flash_bytes: Size
    ram_bytes: Size
    stack_bytes: int  # the model's, which is part of `ram_bytes`
    payload_bytes: Payload
    battery: Battery | None  # of a collar with this model; None without Cortex-M4 cycles, or if no collar can run it
    retries: int
    profile: list[LayerCost] | None
    error: str | None  # why the run stopped early, if it did
