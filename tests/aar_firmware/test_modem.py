"""The RAK3172's driver on the PC, against a mock of the modem."""

from itertools import pairwise

import numpy as np
import pytest

from aar.sensor import ACCELEROMETER
from aar_firmware.collar import Collar
from tests.support.collar_on_pc import Rak3172, SimulatedCollar
from tests.support.device import export_of, peak_model

HOUR = 3600


@pytest.fixture(scope="module")
def collar(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("modem"), peak_model(2.0, 10, ACCELEROMETER)
    plan = Collar(sensor="lis2dw12", radio="rak3172", region="AU915").plan(model)
    return SimulatedCollar(folder, export_of(model, folder), plan)


class Modem(Rak3172):
    """`trouble` may answer in its place."""

    def __init__(self, trouble=lambda modem, line, now: None):
        self.sent, self.commands, self.trouble = [], [], trouble
        super().__init__(lambda digits, now: self.sent.append((now, bytes.fromhex(digits))), max_bytes=53)

    def hear(self, line, now):
        self.commands += [(now, line)] * bool(line)
        answer = self.trouble(self, line, now)
        return super().hear(line, now) if answer is None else answer


def run(collar, modem, hours):
    """Returns the periods of each uplink that was sent. No trouble with the modem may cost a window."""
    life = collar.run(collar.noise(60), hours * HOUR, modem=modem, verbose=0)
    uplinks = [collar.plan.schedule.layout.decode(payload) for _, payload in modem.sent]
    assert not any(period.lost for uplink in uplinks for period in uplink)
    assert not life.frames
    for (sent_at, _), uplink in zip(modem.sent, uplinks, strict=True):  # so that its time says when its periods were
        assert 0 < sent_at - 900 * (uplink[-1].sequence + 1) < 905
    return [[period.sequence for period in uplink] for uplink in uplinks]


def test_it_sets_the_modem_up_joins_and_sends_each_period_twice(collar):
    modem = Modem()
    assert run(collar, modem, 4.1) == [[0], [*range(6)], [*range(1, 11)], [*range(6, 16)]]
    assert modem.settings == {"LPM": 1, "LPMLVL": 2, "BAND": 6, "ADR": 0, "CFM": 0, "DR": 3}
    assert len(modem.commands) == 6 + 3 + 4  # the settings, the join with a question on each side, and the uplinks
    assert not any("KEY" in line or "EUI" in line for _, line in modem.commands)


def during(first, last, answer):
    return lambda _modem, line, now: answer if line and first * HOUR < now < last * HOUR else None


def forgets_the_session(modem, _line, now):
    if now > HOUR and modem.is_joined(HOUR):
        modem.reset()


def echoes_and_chatters(modem, line, now):
    if "LPMLVL" in line:
        return "AT_COMMAND_NOT_FOUND\r\n"
    return line and f"+EVT:SEND_CONFIRMED_OK\r\n{line}\r\n{Rak3172.hear(modem, line, now)}"


@pytest.mark.parametrize(
    "trouble",
    [
        during(1, 2, "AT_BUSY_ERROR\r\n"),
        during(0, 1.2, ""),
        during(1, 2, ""),
        during(1, 2, "\x7f+EVT:SEND_CONFIRMED_OK\r\n" * 40),
        during(1, 2, "Restricted_Wait_99999999999999999999_ms\r\n"),
        forgets_the_session,
        echoes_and_chatters,
    ],
    ids=["busy", "silent at first", "silent", "babbling", "held for ever", "reset", "echo"],
)
def test_a_modem_in_trouble_costs_no_period_and_few_attempts(collar, trouble):
    modem = Modem(trouble)
    assert {sequence for uplink in run(collar, modem, 4.1) for sequence in uplink} == set(range(16))
    assert len(modem.commands) < 50


def test_it_waits_as_long_as_the_duty_cycle_says(collar):
    modem = Modem()
    modem.off_seconds = 5000
    run(collar, modem, 2)
    assert len([line for _, line in modem.commands if "SEND" in line]) == 3
    assert 5000 < modem.sent[1][0] - modem.sent[0][0] < 5010


def test_joining_backs_off_to_what_lorawan_allows_and_succeeds_once_in_range(collar):
    modem = Modem()
    modem.in_range = lambda now: now > 12 * HOUR
    assert run(collar, modem, 14)
    pauses = np.array([b - a for a, b in pairwise(now for now, line in modem.commands if "JOIN" in line)])
    assert (np.diff(pauses[:9]) > 0).all()
    assert ((pauses[9:] > HOUR) & (pauses[9:] < 1.3 * HOUR)).all()
    assert 24 * collar.plan.rate.airtime_seconds(10) < 8.7


def test_a_modem_that_refuses_the_region_never_sends(collar):
    modem = Modem(lambda _modem, line, _now: "AT_UNSUPPORTED_BAND\r\n" if "BAND" in line else None)
    assert run(collar, modem, 2) == []
    assert modem.settings == {"LPM": 1, "LPMLVL": 2}
