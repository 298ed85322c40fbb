"""The cores that a model can be tuned and compiled for."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from aar.errors import AarError

# Which kernels a core can run: plain C, Armv7E-M's DSP extension, or Helium.
InstructionSet: TypeAlias = Literal["generic", "dsp", "helium"]


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str | None  # as GCC's -mcpu; None for any processor
    fpu: str | None  # as GCC's -mfpu, where "auto" is all that the CPU can have
    instruction_set: InstructionSet
    timings: Literal["cortex-m4"] | None = None  # the table of cycles that Arm publishes for it

    @property
    def flags(self) -> list[str]:
        """For GCC and Clang alike."""
        if self.cpu is None:
            return []
        fpu = [] if self.fpu in (None, "auto") else [f"-mfpu={self.fpu}"]
        return [f"-mcpu={self.cpu}", "-mthumb", f"-mfloat-abi={'hard' if self.fpu else 'soft'}", *fpu]


DEFAULT_CORE = "cortex-m4"
TARGETS = {
    target.name: target
    for target in (
        Target("cortex-m0plus", "cortex-m0plus", None, "generic"),
        Target("cortex-m4-nofpu", "cortex-m4", None, "dsp", "cortex-m4"),
        Target("cortex-m4", "cortex-m4", "fpv4-sp-d16", "dsp", "cortex-m4"),
        Target("cortex-m7", "cortex-m7", "fpv5-d16", "dsp"),
        Target("cortex-m33", "cortex-m33", "fpv5-sp-d16", "dsp"),
        Target("cortex-m55", "cortex-m55", "auto", "helium"),
        Target("generic", None, None, "generic"),
    )
}


def find_target(core: str) -> Target:
    if core not in TARGETS:
        raise AarError(f"there is no core named {core!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[core]
