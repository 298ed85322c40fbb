"""The nRF52840 starting as a collar, in Unicorn: Renode models neither its clock status nor its RAM power."""

import pytest

from aar_firmware.build import build
from aar_firmware.logger import Logger
from aar_host.emulators.unicorn import Processor

LFCLKSTOP, LFCLKSTARTED, LFCLKSTAT, LFCLKSRC, RAM_POWERCLR, WDT_START = 0x00C, 0x104, 0x418, 0x518, 0x908, 0x10000
STOPPED, ON_RC, ON_CRYSTAL = 0, 0x10000, 0x10001


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build(None, "nrf52840dk", Logger().application, into=tmp_path_factory.mktemp("start"))


def accesses(firmware, status):
    """Of the peripherals, as (offset, the value written or None, the clock's status), from a clock in that status."""
    seen, processor = [], Processor(firmware.image, firmware.board)

    def read(_unicorn, offset, _size, _data):
        seen.append((offset, None, status))
        return status if offset == LFCLKSTAT else 1

    def write(_unicorn, offset, _size, value, _data):
        nonlocal status
        seen.append((offset, value, status))
        status = STOPPED if offset == LFCLKSTOP else status

    processor.unicorn.mmio_map(0x4000_0000, 0x8_0000, read, None, write, None)
    for address in (0x5000_0000, 0xE000_E000):
        processor.unicorn.mem_map(address, 0x1000)
    processor.call(firmware.image.address("board_start_collar"), 60)
    return seen


@pytest.mark.parametrize("status", [STOPPED, ON_RC, ON_CRYSTAL])
def test_the_watchdog_runs_before_the_wait_for_the_crystal_and_a_running_clocks_source_is_left_alone(firmware, status):
    seen = accesses(firmware, status)
    order = [(offset, value) for offset, value, _ in seen]
    assert order.index((WDT_START, 1)) < order.index((LFCLKSTARTED, None))
    chosen = [(value, then) for offset, value, then in seen if offset == LFCLKSRC]
    assert chosen == ([] if status == ON_CRYSTAL else [(1, STOPPED)])


def test_all_the_ram_that_is_not_used_is_turned_off_and_no_more(firmware):
    sections = [(block, section, 4096) for block in range(8) for section in range(2)]
    sections += [(8, section, 32_768) for section in range(6)]
    written = {(offset, value) for offset, value, _ in accesses(firmware, STOPPED)}
    powered = [(RAM_POWERCLR + 16 * block, 0x10001 << section) not in written for block, section, _ in sections]
    used = firmware.image.symbols["data_start"] + firmware.image.static_ram_bytes - firmware.board.ram.start
    assert powered == sorted(powered, reverse=True)
    assert 0 <= sum(size for (*_, size), on in zip(sections, powered, strict=True) if on) - used < 4096
