"""What an export's manifest says about its C library."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

from aar.hardware.targets import DEFAULT_CORE

Kernels: TypeAlias = Literal["tuned", "cmsis-nn"]


class Layer(BaseModel):
    """One kernel call of the C library. Its index is what AAR_PROFILE reports."""

    name: str
    kernel: str
    macs: int


class Library(BaseModel):
    """The C library in `c/`."""

    kernels: Kernels
    core: str = DEFAULT_CORE  # that the kernels were chosen for
    linked_as: str = "aar"  # how the linker's name for each of its functions starts
    sources: list[str]  # relative to c/
    include_dirs: list[str]  # relative to c/
    compile_flags: list[str]
    layers: list[Layer]
    arena_bytes: int
    state_bytes: int = 0
    constant_bytes: int
    flash_bytes: int  # with an allowance for code; only a compiler knows the true size
    ram_bytes: int  # with the state, and an allowance for the stack

    def symbol(self, function: str) -> str:
        """The linker's name for aar_`function`."""
        return f"{self.linked_as}_{function}"
