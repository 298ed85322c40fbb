"""The link, through a relay that damages it."""

import os
import random
import select
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st
from serial import rfc2217, serial_for_url

from aar.errors import DeviceError
from aar_export.export import write_export
from aar_firmware.build import build
from aar_host.bench import bench
from aar_host.emulators import emulate
from aar_host.link import open_link
from aar_host.link.frames import Frame, FrameKind, FrameParser
from tests.support.device import command, export_of, peak_model
from tests.support.sequences import gru_model, sequences


class Relay:
    """Damages a share of the bytes each way. After each count of bytes from the host, `swaps` boots a new device."""

    def __init__(self, firmware, damage=0.0, swaps=()):
        self.firmware, self.damage, self.swaps = firmware, damage, list(swaps)
        self.draw, self.passed = random.Random(0), 0

    def serve(self, listener):
        with listener.accept()[0] as host, suppress(ConnectionError):
            host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.firmware and self.pass_on(host):
                self.firmware = self.swaps.pop(0)[1]

    def pass_on(self, host):
        with emulate(self.firmware.board, self.firmware.elf) as url:
            with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as device:
                device.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while not self.swaps or self.passed < self.swaps[0][0]:
                    source = select.select([host, device], [], [])[0][0]
                    if not (received := source.recv(4096)):
                        return False
                    self.passed += len(received) * (source is host)
                    (device if source is host else host).sendall(b"".join(map(self.damaged, received)))
            return True

    def damaged(self, byte):
        if self.draw.random() >= self.damage:
            return bytes([byte])
        return self.draw.choice([b"", bytes([byte, byte]), bytes([byte ^ 1 << self.draw.randrange(8)])])


@contextmanager
def relayed(*arguments, **options):
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        thread = threading.Thread(target=Relay(*arguments, **options).serve, args=[listener], daemon=True)
        thread.start()
        stack.callback(thread.join, 30)
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def export(tmp_path):
    return export_of(peak_model(), tmp_path)


def test_a_thousand_windows_cross_a_noisy_line_and_two_resets(tmp_path):
    export = export_of(peak_model(steps=5), tmp_path, windows=1000)
    firmware = build(export, "mps2-an386")
    with relayed(firmware, damage=0.001, swaps=[(30_000, firmware), (60_040, firmware)]) as url:
        result = bench(export, None, port=url)
    assert (result.windows, result.mismatches) == (1000, 0)
    assert result.retries > 100


def test_a_reset_between_the_parts_of_a_window_loses_nothing(export):
    firmware = build(export, "mps2-an386")
    with relayed(firmware, damage=0.001, swaps=[(count, firmware) for count in (400, 1500, 2600)]) as url:
        result = bench(export, None, port=url)
    assert (result.windows, result.mismatches) == (8, 0)


def test_a_sequence_survives_a_noisy_line_and_resets(tmp_path):
    export = write_export(gru_model(), tmp_path / "export", sequences()[0][:60])
    firmware = build(export, "mps2-an386")
    with relayed(firmware, damage=0.002, swaps=[(count, firmware) for count in (2000, 5170, 9050)]) as url:
        result = bench(export, None, port=url)
    assert (result.windows, result.decisions, result.mismatches) == (60, 60, 0)
    assert result.retries > 10


def test_another_model_in_mid_run_stops_it(export, tmp_path):
    other = build(export_of(peak_model(rate_hz=25.0), tmp_path, name="other"), "mps2-an386")
    with relayed(build(export, "mps2-an386"), swaps=[(1400, other)]) as url, pytest.raises(DeviceError, match="hash"):
        bench(export, None, port=url)


def test_an_unplugged_device_gives_an_error_and_the_results_so_far(export, tmp_path):
    with relayed(build(export, "mps2-an386"), swaps=[(3000, None)]) as url:
        done = command("aar_host", "bench", "--model", "m", "--port", url, "--runs", tmp_path, "--json")
    assert done.returncode == 1
    assert "was it unplugged?" in done.stderr
    assert "unplugged" in done.json["error"]
    assert 1 <= done.json["windows"] <= 4
    assert (done.json["mismatches"], done.json["instructions"]["median"] > 0) == (0, True)


def test_a_port_that_only_echoes_is_no_device():
    with open_link("loop://") as link, pytest.raises(DeviceError, match="no answer from loop://"):
        link.request(FrameKind.HELLO, patience_s=0.2)


def test_a_port_that_is_not_there_is_named(tmp_path):
    with pytest.raises(DeviceError, match=r"cannot open .*ttyACM9.*list_ports"), open_link(str(tmp_path / "ttyACM9")):
        pass


@pytest.mark.parametrize(
    ("cause", "advice"),
    [(PermissionError(13, "Access is denied."), "another command"), (FileNotFoundError(2, "Not found."), "list_ports")],
)
def test_a_port_gets_advice_on_windows_too(monkeypatch, cause, advice):
    def as_serialwin32_does(url, *_arguments, **_options):
        raise serial.SerialException(f"could not open port {url!r}: {cause!r}")

    monkeypatch.setattr(serial, "serial_for_url", as_serialwin32_does)
    with pytest.raises(DeviceError, match=advice), open_link("COM3"):
        pass


def test_a_terminal_has_one_user_and_shows_when_it_is_unplugged():
    device, terminal = os.openpty()
    with open_link(name := os.ttyname(terminal)) as link:
        with pytest.raises(DeviceError, match="another command is using it"), open_link(name):
            pass
        os.close(device)
        with pytest.raises(DeviceError, match="was it unplugged"):
            link.receive()
    os.close(terminal)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")
def test_a_port_can_be_on_an_rfc_2217_server():
    sent = Frame(FrameKind.UPLINK, 0, b"\xff")

    def serve():
        with listener.accept()[0] as client:
            port = rfc2217.PortManager(serial_for_url("loop://"), SimpleNamespace(write=client.sendall))
            while received := client.recv(4096):
                if b"".join(port.filter(received)):
                    client.sendall(b"".join(port.escape(sent.encode())))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with (
            open_link(f"rfc2217://127.0.0.1:{listener.getsockname()[1]}") as link,
            pytest.raises(DeviceError, match="runs the collar application"),
        ):
            link.request(FrameKind.HELLO)


@given(st.lists(st.binary(max_size=600), max_size=4), st.binary(max_size=40), st.integers(1, 50))
def test_frames_are_found_after_noise_and_in_any_pieces(bodies, noise, size):
    frames = [Frame(FrameKind.LOAD, sequence, body) for sequence, body in enumerate(bodies)]
    stream, parser = b"".join(noise + frame.encode() for frame in frames), FrameParser()
    assert [frame for at in range(0, len(stream), size) for frame in parser.feed(stream[at : at + size])] == frames
