"""The collar's or the logger's own C on the PC, with a simulated board, sensor, flash chip and modem."""

import runpy
import subprocess
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from aar_firmware.project import gather
from aar_host.emulators.renode import PLATFORMS
from aar_host.link.frames import REPLY, Frame, FrameKind, FrameParser
from tests.support.firmware_on_pc import compile_on_pc

Rak3172 = runpy.run_path(str(PLATFORMS / "rak3172.ipy"))["Rak3172"]


class SimulatedCollar:
    """`plan` is a CollarPlan or a Logger."""

    def __init__(self, folder, export, plan, *flags):
        project = gather(export, "nrf52840dk", plan.application)
        self.plan, self.sampling, self.flash = plan, plan.sampling, folder / "flash.bin"
        sources = [name for name in project.sources if name.startswith("app/")]
        sources += ["runtime/frame.c", *Path(__file__).parent.glob("*.c")]
        wraps = "-Wl,--wrap=log_start,--wrap=sampler_push,--wrap=sampler_take"
        chosen = f"-DSENSOR={self.sampling.imu.name}"
        self.program = compile_on_pc(project, folder / "pc", sources, "-Dmain=collar_main", chosen, wraps, *flags)
        self.erase()

    def erase(self):
        self.flash.write_bytes(b"\xff" * (8 << 20))

    def noise(self, seconds, g=1):
        """Counts within the sensor's range."""
        imu, count = self.sampling.imu, round(seconds * self.sampling.sensor_hz)
        limit = min(32767, imu.range_g * imu.counts_per_g)
        return np.random.default_rng(0).normal(0, g * imu.counts_per_g, (count, 6)).clip(-limit, limit).astype(np.int16)

    @contextmanager
    def life(self, counts, seconds, faults=None, modem=None, epoch=0, **settings):
        """From power-on to a power cut. A `modem` hears each line with the time since `epoch`."""
        counts.astype("i2").tofile(samples := self.flash.with_name("samples.bin"))
        settings |= {"samples": samples, "flash": self.flash, "seconds": seconds, "nominal_hz": self.sampling.sensor_hz}
        environment = {name.upper(): str(value) for name, value in settings.items()} | {
            "ASAN_OPTIONS": "detect_leaks=0"
        }
        environment |= {f"FAULT_{kind}": f"{start} {stop}" for kind, (start, stop) in (faults or {}).items()}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([self.program], env=environment, text=True, bufsize=1, **pipes) as process:
            life = Life(process, self.sampling.shape, modem, epoch)
            yield life
            while life.until("listening"):
                life.answer(b"")
        assert process.returncode == 0

    def run(self, *arguments, **options):
        with self.life(*arguments, **options) as life:
            return life


class Life:
    """What the firmware has done so far. It is also a link to it, once `host_calls` seconds have passed."""

    retries = 0

    def __init__(self, process, shape, modem, epoch):
        self.printed, self.frames, self.times, self.now = defaultdict(list), [], {}, 0
        self._process, self._shape, self._modem, self._epoch, self._parser = process, shape, modem, epoch, FrameParser()

    def until(self, wanted):
        for line in self._process.stdout:
            kind, seconds, digits = line.split()
            self.now, contents = float(seconds), bytes.fromhex(digits[1:])
            self.printed[kind].append(contents)
            self.times.setdefault(kind, []).append(self.now)
            if kind == "modem":
                lines = contents.decode().splitlines()
                self.answer("".join(self._modem.hear(line, self._epoch + self.now) for line in lines).encode())
            self.frames += self._parser.feed(contents) if kind == "uart" else []
            if kind == wanted or (wanted == "reply" and self.frames and self.frames[-1].kind != FrameKind.UPLINK):
                return True
        return False

    def answer(self, contents):
        print(contents.hex(), file=self._process.stdin)

    def request(self, kind, body=b"", patience_s=None):
        assert self.until("listening")
        self.answer(Frame(kind, 1, body).encode())
        assert self.until("reply")
        assert self.frames[-1].kind in (kind | REPLY, FrameKind.REFUSED)
        return self.frames.pop()

    @property
    def uplinks(self):
        return [frame.body for frame in self.frames]

    @property
    def lost(self):
        return np.array([not window for window in self.printed["window"]])

    @property
    def windows(self):
        """Those that were not lost."""
        shape = self._shape
        return np.frombuffer(b"".join(self.printed["window"]), "i2").reshape(-1, shape.steps, len(shape.channels))

    @property
    def drains(self):
        return np.frombuffer(b"".join(self.printed["drain"]), "u4").reshape(-1, 2).tolist()
