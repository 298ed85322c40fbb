"""What a linked ELF file holds."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol, SymbolTableSection


@dataclass(frozen=True)
class Image:
    contents: bytes

    @cached_property
    def symbols(self) -> dict[str, int]:
        return {symbol.name: symbol["st_value"] for symbol in self._symbols()}

    @property
    def flash_bytes(self) -> int:
        return self.symbols["flash_used"]

    @property
    def static_ram_bytes(self) -> int:
        """Data and zeroed data, without the stack."""
        return self.symbols["static_ram_used"]

    @property
    def sections(self) -> list[tuple[int, bytes]]:
        """Code and initialised data, each at the address where it is when main starts."""
        return [
            (section["sh_addr"], section.data())
            for section in self._elf.iter_sections("SHT_PROGBITS")
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
        ]

    @property
    def entry(self) -> int:
        return int(self._elf["e_entry"])

    @property
    def programmed(self) -> bytes:
        """The contents of flash, from its start."""
        flash, start = bytearray(self.flash_bytes), min(address for address, _ in self.sections)
        for section in self._elf.iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS":
                at = (self.symbols["data_image"] if section.name == ".data" else section["sh_addr"]) - start
                flash[at : at + section["sh_size"]] = section.data()
        return bytes(flash)

    def address(self, function: str) -> int:
        """Of its first instruction. The symbol has bit 0 set, which marks Thumb code."""
        return self.symbols[function] & ~1

    def function_at(self, address: int) -> str | None:
        for symbol in self._symbols():
            start = symbol["st_value"] & ~1
            if symbol["st_info"]["type"] == "STT_FUNC" and start <= address < start + symbol["st_size"]:
                return str(symbol.name)
        return None

    def _symbols(self) -> Iterator[Symbol]:
        table = self._elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return table.iter_symbols()

    @cached_property
    def _elf(self) -> ELFFile:
        return ELFFile(io.BytesIO(self.contents))
