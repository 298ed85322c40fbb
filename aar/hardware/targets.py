"""The cores that a model can be tuned and compiled for."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from aar.errors import AarError

# Which kernels a core can run: plain C, Armv7E-M's DSP extension, or Helium.
InstructionSet: TypeAlias = Literal["generic", "dsp", "helium"]


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str  # as GCC's -mcpu
    fpu: str | None  # as GCC's -mfpu
    instruction_set: InstructionSet
    timings: Literal["cortex-m4"] | None = None  # whose published cycles an instruction it follows

    @property
    def flags(self) -> list[str]:
        floats = ["-mfloat-abi=hard", f"-mfpu={self.fpu}"] if self.fpu else ["-mfloat-abi=soft"]
        return [f"-mcpu={self.cpu}", "-mthumb", *floats]


DEFAULT_CORE = "cortex-m4"
TARGETS = {
    target.name: target
    for target in (
        Target("cortex-m4", "cortex-m4", "fpv4-sp-d16", "dsp", "cortex-m4"),
        Target("cortex-m7", "cortex-m7", "fpv5-d16", "dsp"),
    )
}


def find_target(core: str) -> Target:
    if core not in TARGETS:
        raise AarError(f"there is no core named {core!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[core]
