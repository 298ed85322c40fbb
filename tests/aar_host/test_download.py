"""The flash log, from the firmware's own C on the PC to a time budget or a table."""

import csv
import struct
import zlib
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from aar.errors import AarError, DataError, DeviceError, StoreError
from aar.hardware.imus import find_sensor
from aar.sensor import ACCELEROMETER
from aar_firmware.collar import Collar
from aar_firmware.logger import Logger
from aar_host.collar import download, flash_log
from aar_host.collar.flash_log import SECTOR_BYTES, SECTORS, RecordKind, erase_log, read_log
from aar_host.collar.ledger import open_ledger
from aar_host.collar.packets import Packet
from tests.support.collar_on_pc import Rak3172, SimulatedCollar
from tests.support.device import export_of, peak_model

MODEL = peak_model(2.0, 10, ACCELEROMETER)
MAY = datetime(2026, 5, 1, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def wired(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wired")
    return SimulatedCollar(folder, export_of(MODEL, folder), Collar(period_seconds=5, sensor="adxl362").plan(MODEL))


@pytest.fixture(scope="module")
def logger(tmp_path_factory):
    return SimulatedCollar(tmp_path_factory.mktemp("logger"), None, Logger(find_sensor("adxl362")))


def set_pc_clock(monkeypatch, life, epoch):
    monkeypatch.setattr(flash_log, "time", SimpleNamespace(time=lambda: epoch + life.now))


def with_sectors(collar, oldest, end):
    """Empty ones, as an earlier start left them."""
    image = bytearray(b"\xff" * SECTORS * SECTOR_BYTES)
    for number in range(max(0, end - SECTORS), end):
        header, at = struct.pack("<3I", number, oldest, 9), number % SECTORS * SECTOR_BYTES
        image[at : at + 16] = header + struct.pack("<I", zlib.crc32(header, 0x31524141))
    collar.flash.write_bytes(image)


def logged(collar, seconds=25):
    """The uplinks of one more life until a PC calls, and then the log."""
    with collar.life(collar.noise(10), seconds + 60, host_calls=seconds) as life:
        assert life.until("listening")
        life.answer(b"\0")
        return life.uplinks, read_log(life)


def test_a_power_cut_at_any_byte_loses_only_what_was_not_yet_sent(wired):
    """As the ring comes round: the cut falls in the erase of the chip's first sector, a header or a record."""
    record = 6 + wired.plan.schedule.uplink_bytes
    for cut in range(1 + 16 + 2 * record):
        with_sectors(wired, 2 * SECTORS - 2, 2 * SECTORS)
        before = wired.run(wired.noise(10), 60, cut_at=cut).uplinks
        after, log = logged(wired)
        assert len(before) == max(0, cut - 17) // record
        assert [each.body for each in log.of(RecordKind.PERIOD)] == before + after
        assert after
        assert log.damaged <= 1
        assert len({each.boot for each in log.records}) == 1 + bool(before)


@pytest.mark.parametrize("end", [1, 2, 1000, SECTORS - 1, SECTORS, SECTORS + 1, SECTORS + 2, 5 * SECTORS + 1023])
def test_each_start_finds_the_newest_sector_and_erases_the_next_in_turn(wired, end):
    with_sectors(wired, end - 1, end)
    image = np.fromfile(wired.flash, np.uint8).reshape(SECTORS, -1)
    sent = wired.run(wired.noise(10), 25).uplinks
    changed = (np.fromfile(wired.flash, np.uint8).reshape(SECTORS, -1) != image).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [end % SECTORS]
    assert wired.plan.schedule.layout.decode(sent[0])[0].boot == 10


def test_a_full_collar_writes_over_its_oldest_sector(wired):
    with_sectors(wired, 5, 5 + SECTORS - 1)
    sent, log = logged(wired)
    assert (log.oldest, log.full_share, log.damaged) == (6, 1, 0)
    assert [each.body for each in log.of(RecordKind.PERIOD)] == sent


def test_a_board_with_no_flash_chip_says_so_and_turns_its_uart_off_again(wired):
    alive = wired.life(wired.noise(10), 40, {"no_flash": (0, 40)}, host_calls=3)
    with alive as life, pytest.raises(DeviceError, match="flash chip does not answer"):
        read_log(life)
    assert life.times["hung_up"] == [pytest.approx(16, abs=3)]
    assert len(life.uplinks) >= 5


def test_a_week_with_power_cuts_sensor_faults_and_an_outage_accounts_for_every_period(tmp_path, monkeypatch):
    plan = Collar(sensor="adxl362", radio="rak3172").plan(MODEL)
    collar = SimulatedCollar(tmp_path, export_of(MODEL, tmp_path), plan, "-O2", "-fno-sanitize=all")
    counts, sent = collar.noise(9973), []
    modem = Rak3172(lambda digits, now: sent.append((bytes.fromhex(digits), now)), plan.rate.max_bytes)
    modem.in_range = lambda now: not 2.5 * DAY < now < 4.5 * DAY
    lives = [  # when each starts, and how long it lasts
        (0, 1.3 * DAY, {"unplugged": (5 * HOUR, 7 * HOUR), "garbled": (20 * HOUR, 20.5 * HOUR)}),
        (1.3 * DAY + 3 * HOUR, 1.5 * DAY, {"power": (HOUR, HOUR + 60)}),
        (3 * DAY, 0.7 * DAY, {}),  # never in range
        (3.7 * DAY + 40, 3.3 * DAY, {"stalled": (DAY, DAY + 600)}),
    ]
    for start, seconds, faults in lives:
        modem.reset()
        calls = seconds - 60 if start == lives[-1][0] else 1e9
        with collar.life(counts, seconds, faults, modem, start, verbose=0, clock=0.93, host_calls=calls) as life:
            if calls < seconds:
                set_pc_clock(monkeypatch, life, MAY + start)
                log = read_log(life)
    heard = [Packet(payload, "cow-7", int(MAY + now)) for payload, now in sent]
    with open_ledger(tmp_path / "budget.csv", MODEL) as ledger:
        ledger.add(packet for index, packet in enumerate(heard) if index % 10 != 4)
        by_radio = ledger.summary()
        assert download.add_periods(ledger, log, None) == "cow-7"
        whole = ledger.summary()
        with pytest.raises(DataError, match="under the name 'cow-7', not 'cow7'"):
            download.add_periods(ledger, log, "cow7")
        download.add_periods(ledger, log, "cow-7")
        ledger.add(heard)
        assert ledger.summary().uplinks == whole.uplinks
    lived = [int((seconds - 60) // 900) for _, seconds, _ in lives]
    with ledger.path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    boots = [plan.schedule.layout.decode(bytes.fromhex(row["payload"][2:]))[0].boot for row in rows]
    assert sorted(zip(boots, (int(row["period"]) for row in rows), strict=True)) == [
        (77 + index, period) for index, periods in enumerate(lived) for period in range(periods)
    ]
    assert 2 * 96 - 30 < by_radio.missing < 2 * 96 + 30
    assert (whole.collars, whole.restarts, whole.missing) == (1, 3, 12 + 8)  # three hours and 1.8 hours with no power
    assert whole.uplinks + whole.missing == pytest.approx(7 * 96, abs=3)
    assert sum(whole.seconds.values()) + whole.lost_seconds == 900 * whole.uplinks
    assert whole.lost_seconds == pytest.approx(2.5 * HOUR + 660, abs=100)
    for row, boot in zip(rows, boots, strict=True):  # a row with a time ended then, or its uplink came within a period
        if row["received"]:
            ended = MAY + lives[boot - 77][0] + 900 * (int(row["period"]) + 1)
            assert -5 < datetime.fromisoformat(row["received"]).timestamp() - ended < 905
    assert sum(not row["received"] for row in rows) == lived[2]
    assert len(sent) * plan.rate.airtime_seconds(plan.schedule.uplink_bytes) / 5 < 8


def test_one_uplink_lost_in_ten_leaves_no_hole(tmp_path):
    schedule = Collar(radio="rak3172", region="US915").plan(MODEL).schedule
    lasts = range(0, 50 * schedule.periods_apart, schedule.periods_apart)
    periods = [[[n % 3] * 180 for n in range(last, -1, -1)][: schedule.periods_carried] for last in lasts]
    uplinks = [schedule.layout.encode(schedule.kind, 1, *each) for each in zip(lasts, periods, strict=True)]
    with open_ledger(tmp_path / "budget.csv", MODEL) as ledger:
        ledger.add(Packet(uplink) for index, uplink in enumerate(uplinks) if index % 10 != 3)
        assert (ledger.summary().uplinks, ledger.summary().missing) == (lasts[-1] + 1, 0)


def test_the_model_is_found_among_the_runs_and_an_unknown_collar_needs_a_name(wired, tmp_path):
    wired.erase()
    _, log = logged(wired)
    export_of(peak_model(), tmp_path, name="other")
    with pytest.raises(AarError, match="no models"):
        download.find_model(tmp_path, log)
    export_of(MODEL, tmp_path)
    with open_ledger(tmp_path / "budget.csv", download.find_model(tmp_path, log)) as ledger:
        ledger.add([Packet(ledger.layout.encode(wired.plan.schedule.kind, 3, 0, [[0]]), "cow-1")])
        with pytest.raises(DataError, match="name it with --collar"):
            download.add_periods(ledger, log, None)
        assert download.add_periods(ledger, log, "cow-2") == "cow-2"


def test_the_logger_gives_what_a_model_would_get_at_the_pcs_time(logger, tmp_path, monkeypatch):
    logger.erase()
    undated = logger.run(logger.noise(30), 20).windows
    seconds = (np.arange(52 * 200) + 0.5) / 52  # each sample says when it was taken
    clock = np.outer(seconds / 25 * 235, np.ones(6))
    with logger.life(np.rint(clock), 200, {"unplugged": (50, 60)}, clock=1.04, host_calls=150) as life:
        set_pc_clock(monkeypatch, life, MAY)
        log = read_log(life)
    dated, first = download.recordings(log, "=goat")
    np.testing.assert_array_equal(np.rint(first[ACCELEROMETER].to_numpy() * 2048), undated.reshape(-1, 3))
    np.testing.assert_allclose(first["time"], np.arange(len(first)) / 25)
    taken = dated["time"].dt.epoch("us").to_numpy() / 1e6 - MAY - life.times["started"][0]
    assert np.abs(dated["ax"].to_numpy() * 25 - taken).max() < 0.2
    assert sorted(np.diff(taken))[-2:] == [pytest.approx(0.04, abs=1e-4), pytest.approx(13.5, abs=2.5)]
    paths = download.write_recordings([dated, first], tmp_path / "goat.csv")
    assert [pl.read_csv(path).row(0)[0] for path in paths] == ["'=goat"] * 2
    with pytest.raises(StoreError, match=r"goat\.csv exists"):
        download.write_recordings([dated], tmp_path / "goat.csv")


def test_a_full_logger_keeps_what_it_has_until_that_is_erased(logger):
    with_sectors(logger, 7, 7 + SECTORS - 2)
    logger.run(logger.noise(30), 100)
    with logger.life(logger.noise(30), 200, host_calls=10) as life:
        full = read_log(life)
        erase_log(life, full)
    assert (full.oldest, full.full_share, len(full.records)) == (7, 1, 20)
    assert Logger().hours * HOUR * 25 == pytest.approx((SECTORS - 1) * len(download.recordings(full, "a")[0]))
    afterwards = logged(logger)[1]
    assert afterwards.oldest == full.end
    assert [table["time"].dtype.is_temporal() for table in download.recordings(afterwards, "a")] == [True]
    assert 100 * 25 < len(download.recordings(afterwards, "a")[0]) < 200 * 25
