"""From uplinks to the time-budget CSV and the ethogram."""

import base64
import csv
import json
import os
import resource
import socket
import sqlite3
import struct
import threading
import time
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread

from aar.errors import DataError, StoreError
from aar_export.uplink import LOST, UplinkKind, UplinkLayout
from aar_host.collar.ethogram import draw_collars, draw_herd
from aar_host.collar.history import History
from aar_host.collar.ledger import open_ledger
from aar_host.collar.marks import Marks
from aar_host.collar.packets import Packet
from aar_host.collar.sheet import Sheet
from aar_host.link import frames
from tests.support.device import command, export_of, peak_model
from tests.support.uplinks import payload, read

MODEL = peak_model(channels=("ax", "ay", "az"), classes=("=1+1", "lying, $still$", "walking"))
LAYOUT = UplinkLayout(MODEL)
NOON = int(datetime(2026, 5, 1, 12, tzinfo=UTC).timestamp())


def budget(sequence, boot=1, counts=(10, 20, 30), lost=0):
    return payload(LAYOUT, sequence, boot, counts=counts, lost=lost)


def dated(period, *arguments, **options):
    return Packet(budget(*arguments, **options), received=NOON + 300 * period)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def placed(packets):
    history = History(5, Marks(sqlite3.connect(":memory:")))
    packets = (packet if isinstance(packet, Packet) else Packet(packet) for packet in packets)
    entries = [history.add("c", LAYOUT.decode(packet.payload)[0], packet.received) for packet in packets]
    return [entry and (entry.place, entry.event, entry.missed) for entry in entries], history


def test_lost_repeated_and_late_uplinks_and_restarts_show():
    entries, history = placed([budget(5), budget(6), budget(6), budget(9), budget(7), budget(2, boot=9), budget(9)])
    assert entries == [(5, "", 0), (6, "", 0), None, (9, "", 2), (7, "late", 0), (2, "restart", 2), None]
    assert (history.missing, history.restarts) == (3, 1)


def test_a_restart_shows_even_with_the_same_boot_number():
    assert placed([budget(0), budget(1), budget(0, counts=(60, 0, 0))])[0][-1] == (0, "restart", 0)
    assert placed([dated(0, 0), dated(1, 1), dated(40, 0)])[0][-1] == (0, "restart", 38)


def test_times_show_a_silence_before_a_restart():
    entries, history = placed([dated(0, 0), dated(1, 1), dated(1 + 864, 0, boot=2), dated(1 + 866, 2, boot=2)])
    assert (entries[2], history.missing, history.restarts) == ((0, "restart", 863), 864, 1)


@pytest.mark.parametrize("with_dates", [False, True])
@pytest.mark.parametrize("before", [1000, 3096])
def test_a_power_on_that_draws_the_same_boot_number_is_a_restart(with_dates, before):
    packets = [dated(index, sequence) for index, sequence in enumerate([*range(before, before + 5), *range(5)])]
    history = placed(packets if with_dates else [packet.payload for packet in packets])[1]
    assert (history.restarts, history.missing) == (1, 0)


def test_an_older_log_that_is_decoded_later_is_no_restart():
    history = placed([dated(n, n) for n in (1000, 1001, 0, 1, 1000)])[1]
    assert (history.restarts, history.missing) == (0, 998)


def test_the_sequence_number_coming_round_is_neither_a_repeat_nor_a_restart():
    entries, history = placed(budget(sequence % 4096) for sequence in range(9000))
    assert (entries[-1], history.starts["c"][0].count, history.missing, history.restarts) == ((8999, "", 0), 9000, 0, 0)
    assert placed([dated(0, 0), dated(5000, 5000)])[0][-1] == (5000, "", 4999)


def test_a_growing_log_without_times_is_counted_once_after_the_sequence_number_comes_round(tmp_path):
    log = [Packet(budget(period % 4096)) for period in range(4300)]
    for length, added in ((4200, 4200), (4200, 0), (4300, 100), (4090, 0)):
        with open_ledger(tmp_path / "budget.csv", MODEL) as ledger:
            assert len(ledger.add(log[:length])) == added


def test_a_full_disk_leaves_the_csv_as_it_was(tmp_path):
    export_of(MODEL, tmp_path)
    with open_ledger(path := tmp_path / "time-budget.csv", MODEL) as ledger:
        ledger.add([Packet(budget(0))])
    before, log = path.read_bytes(), "\n".join(budget(sequence).hex() for sequence in range(100))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    done = command("aar_host", "decode", "-", "--model", "m", "--runs", ".", input=log, cwd=tmp_path, preexec_fn=limit)
    assert (done.returncode, path.read_bytes()) == (1, before)
    assert "cannot add to time-budget.csv" in done.stderr


def test_the_csv_continues_and_never_counts_an_uplink_twice(tmp_path):
    path = tmp_path / "budget.csv"
    for packets in ([dated(0, 0), dated(1, 1, lost=6)], [dated(1, 1, lost=6), dated(4, 4), Packet(b"junk")]):
        with open_ledger(path, MODEL) as ledger:
            ledger.add(packets)
            summary = ledger.summary()
    assert (summary.added, summary.repeated, summary.missing, sum(summary.refused.values())) == (1, 1, 2, 1)
    assert summary.seconds == {"=1+1": 150, "lying, $still$": 300, "walking": 450}
    assert [(row["period"], row["missed_before"], row["lost_seconds"]) for row in rows(path)] == [
        ("0", "0", "0"),
        ("1", "0", "30"),
        ("4", "2", "0"),
    ]
    assert (rows(path)[2]["received"], rows(path)[2]["'=1+1_s"]) == ("2026-05-01T12:20:00Z", "50")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text + text.splitlines()[-1][:-7],  # a write cut short
        lambda text: text + text.splitlines()[-1][:20],
        lambda text: text.rstrip(),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n",  # saved by a spreadsheet
    ],
)
def test_the_csv_continues_after_a_crash_or_an_editor(tmp_path, change):
    path, names = tmp_path / "budget.csv", ["=cmd()", "Bärbel\n2"]
    with open_ledger(path, MODEL) as ledger:
        ledger.add(Packet(budget(0), name) for name in names)
    path.write_bytes(change(path.read_bytes()))
    with open_ledger(path, MODEL) as ledger:
        ledger.add(Packet(budget(sequence), name) for sequence in (0, 1) for name in names)
    assert [(row["collar"], row["period"]) for row in rows(path)] == [
        (c, p) for p in "01" for c in ("'=cmd()", "Bärbel 2")
    ]


def test_a_time_budget_of_version_1_gains_two_columns_for_version_2_and_keeps_its_rows(tmp_path):
    path = tmp_path / "budget.csv"
    with open_ledger(path, MODEL) as ledger:
        ledger.add([dated(0, 0), dated(1, 1, lost=6)])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    before, frozen = rows(path), LAYOUT.encode(UplinkKind.BUDGET, 2, 0, [[2] * 50 + [LOST - 1] * 10])
    for added in (1, 0):
        with open_ledger(path, MODEL) as ledger:
            assert len(ledger.add([dated(1, 1, lost=6), Packet(frozen)])) == added
            assert (ledger.summary().flagged_seconds, ledger.summary().seconds["walking"]) == (50, 550)
    *kept, new = rows(path)
    assert kept == [row | {"flagged_seconds": "0", "flag": ""} for row in before]
    assert (new["walking_s"], new["flagged_seconds"], new["flag"], new["event"]) == ("250", "50", "frozen", "restart")


def herd_day(day):
    return [
        Packet(budget(n, boot=cow, counts=(n % 60, 60 - n % 60, 0)), f"cow-{cow}", NOON + 300 * n)
        for n in range(288 * day, 288 * (day + 1), 1 + day)
        for cow in range(10)
    ]


@pytest.mark.parametrize("happens", ["nothing", "copied", "index lost", "index damaged", "index behind", "row deleted"])
def test_the_index_spares_reading_the_csv_and_never_outlives_it(tmp_path, monkeypatch, happens):
    path, index = tmp_path / "budget.csv", tmp_path / ".budget.csv.index"
    for day in range(2):
        behind = index.read_bytes() if day else b""
        with open_ledger(path, MODEL) as ledger:
            ledger.add(herd_day(day))
    contents = path.read_bytes()
    {
        "nothing": lambda: None,
        "copied": lambda: os.utime(path, (1, 1)),
        "index lost": index.unlink,
        "index damaged": lambda: index.write_bytes(b"junk" * 2000),
        "index behind": lambda: index.write_bytes(behind),
        "row deleted": lambda: path.write_bytes(contents.replace(contents.splitlines(keepends=True)[50], b"")),
    }[happens]()
    read_rows, frame = [], Sheet.frame
    monkeypatch.setattr(
        Sheet, "frame", lambda *given, **named: read_rows.append(rows := frame(*given, **named)) or rows
    )
    with open_ledger(path, MODEL) as ledger:
        ledger.add(herd_day(0) + herd_day(1) + herd_day(2))
        summary = ledger.summary()
        assert draw_herd(ledger, tmp_path / "herd.png")
    assert (summary.added, summary.uplinks, summary.missing) == (960 + (happens == "row deleted"), 5280, 3340)
    assert summary.seconds["=1+1"] == sum(float(row["'=1+1_s"]) for row in rows(path))
    assert sum(map(len, read_rows)) == {"nothing": 960, "copied": 960, "index behind": 2400}.get(happens, 5280)


def test_a_damaged_row_is_named(tmp_path):
    with open_ledger(path := tmp_path / "budget.csv", MODEL) as ledger:
        ledger.add([dated(0, 0), dated(1, 1), dated(2, 2)])
    path.write_text(path.read_text().replace("2026-05-01T12:05:00Z", "01/05/2026 12:05"))
    with pytest.raises(StoreError, match=r"line 3: .*01/05/2026"), open_ledger(path, MODEL):
        pass


def test_a_second_log_with_no_name_must_carry_on_from_the_first(tmp_path):
    with open_ledger(tmp_path / "budget.csv", MODEL) as ledger:
        ledger.add([Packet(budget(0)), Packet(budget(1))])
        for same in ([budget(0), budget(0, boot=2)], [budget(5)]):
            ledger.require_same_collar(list(map(Packet, same)))
        ledger.require_same_collar([Packet(budget(0, boot=2), "collar")])
        for other in (budget(0, boot=2), budget(0, counts=(60, 0, 0))):
            with pytest.raises(DataError, match="Name their collar with --collar"):
                ledger.require_same_collar([Packet(b"junk"), Packet(other)])


def test_a_log_cut_anywhere_gives_its_whole_uplinks(monkeypatch):
    monkeypatch.setattr("aar_host.collar.packets._CHUNK_CHARACTERS", 7)
    message = {"deviceInfo": {"deviceName": "kuh-ä"}, "adr": True, "snr": -1.5e-3, "data": "AQID"}
    one = json.dumps(message)
    for whole in (f"{one}\n{one}", f"[{one},{one}"):
        for cut in range(len(whole) - len(one) + 1, len(whole)):
            log = read(whole[:cut].encode())
            assert (log.packets, log.cut) == ([Packet(b"\1\2\3", "kuh-ä")], True)
    assert read(b"0102\n010").packets == [Packet(b"\1\2")]
    with pytest.raises(DataError, match="line 2 is neither"):
        read(b"0102\n010\n0102")


def test_another_file_is_left_alone_and_one_writer_at_a_time(tmp_path):
    path = tmp_path / "weights.csv"
    path.write_text("cow,kg\n1,600")
    with pytest.raises(StoreError, match="does not have the columns"), open_ledger(path, MODEL):
        pass
    assert path.read_text() == "cow,kg\n1,600"
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(StoreError, match="a folder or a device"), open_ledger(path, MODEL):
        pass
    path = tmp_path / "budget.csv"
    with open_ledger(path, MODEL), pytest.raises(StoreError, match="another command"), open_ledger(path, MODEL):
        pass


def test_vectors_of_a_model_with_no_head_are_columns(tmp_path):
    model = peak_model(channels=("ax", "ay"), head=None)
    headers = [payload(UplinkLayout(model), sequence, kind=UplinkKind.VECTOR) for sequence in (0, 1)]
    with open_ledger(tmp_path / "vectors.csv", model) as ledger:
        ledger.add([Packet(headers[0] + struct.pack("<2h", -3, 7)), Packet(headers[1])])
    assert [(row["v0"], row["v1"], row["lost_seconds"]) for row in rows(ledger.path)] == [
        ("-3.0", "7.0", "0"),
        ("", "", "5"),
    ]


def test_hex_and_both_servers_messages_are_read_as_people_save_them():
    sent, encoded = budget(3), base64.b64encode(budget(3)).decode()
    stamp = "2026-05-01T12:00:00.123456789Z"
    stack = {"end_device_ids": {"device_id": "cow-1"}, "received_at": stamp, "uplink_message": {"frm_payload": encoded}}
    chirp = {"deviceInfo": {"deviceName": "cow-1"}, "time": "2026-05-01T14:00:00+02:00", "data": encoded}
    join = {"end_device_ids": {"device_id": "cow-1"}, "join_accept": {}}
    for text in (
        json.dumps([stack, join, chirp]),
        json.dumps([{"name": "as.up.data.forward", "data": stack}, {"name": "ns.up.data.receive", "data": {}}, chirp]),
        f"{json.dumps({'result': stack})}\r\n\r\n{json.dumps(chirp, indent=2)}\n",
    ):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert read(text.encode(encoding)).packets == [Packet(sent, "cow-1", NOON)] * 2
    assert read(f"{sent.hex()}\r\n\r\n0x{sent.hex()}\n {sent.hex(' ').upper()}".encode()).packets == [Packet(sent)] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("21a0\nhello", "line 2 is neither"),
        ('{"data": ', "cut short"),
        ("[1]", "message 1 is not from"),
        ('{"a":' * 10**5, "JSON"),
        ('{"a": 1 2}\n{}', "damaged in line 1"),
    ],
    ids=range(5),
)
def test_other_files_are_refused_with_the_place(text, cause):
    with pytest.raises(DataError, match=cause):
        read(text.encode())


@pytest.mark.parametrize("with_dates", [False, True])
def test_the_ethogram_fills_each_lane_by_its_share(tmp_path, with_dates):
    packets = [dated(n, n, counts=(40, 20, 0)) for n in (0, 1, 3)]
    with open_ledger(tmp_path / "budget.csv", MODEL) as ledger:
        ledger.add(packets if with_dates else [Packet(packet.payload) for packet in packets])
        draw_collars(ledger, tmp_path / "ethogram.png")
    pixels = np.rint(imread(tmp_path / "ethogram.png")[..., :3] * 255)
    blue, orange, green, grey = (
        (pixels == colour).all(axis=2).sum() for colour in ((31, 119, 180), (255, 127, 14), (44, 160, 44), 191)
    )
    assert (blue / grey, orange / grey, green) == (pytest.approx(2, rel=0.15), pytest.approx(1, rel=0.15), 0)


def test_decode_writes_the_csv_and_its_ethogram(tmp_path):
    export_of(MODEL, tmp_path)
    sent = [budget(0), budget(0), payload(LAYOUT, 2, labels=[0, None, 2]), budget(0, boot=2)]
    arguments = ["decode", "-", "--model", "m", "--runs", "."]
    done = command("aar_host", *arguments, "--json", input="\n".join(map(bytes.hex, sent)), cwd=tmp_path)
    assert [done.json[key] for key in ("added", "repeated", "missing", "restarts", "lost_seconds")] == [3, 1, 1, 1, 5]
    assert (tmp_path / done.json["ethogram"]).is_file()
    other = command(
        "aar_host", *arguments, input=payload(UplinkLayout(peak_model()), counts=[1] * 6).hex(), cwd=tmp_path
    )
    assert (other.returncode, "another model" in other.stderr) == (1, True)
    assert len(rows(tmp_path / "time-budget.csv")) == 3


def test_listen_shows_each_uplink_and_keeps_them_when_the_collar_is_unplugged(tmp_path):
    export_of(MODEL, tmp_path)
    sent = [
        frames.Frame(frames.FrameKind.UPLINK, 0, body) for body in (budget(0), budget(0), budget(3), budget(0, boot=2))
    ]
    sent.insert(3, frames.Frame(frames.FrameKind.FAULT, 0, struct.pack("<5I", 0x1234, 0, 0, 0, 0)))
    path = tmp_path / "time-budget.csv"

    def collar():
        with listener.accept()[0] as connection:
            time.sleep(0.5)  # pyserial discards what comes while it opens the port
            connection.sendall(b"noise".join(frame.encode() for frame in sent))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=collar, daemon=True).start()
        url = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        done = command("aar_host", "listen", "--model", "m", "--port", url, "--runs", ".", cwd=tmp_path)
    for shown in ("walking 150 s", "a repeat", "2 missed before it", "pc 0x00001234", "(restart)", "unplugged"):
        assert shown in done.stderr
    assert (done.returncode, len(rows(path))) == (1, 3)
