import pytest

from aar.errors import AarError
from aar.sensor import ACCELEROMETER
from aar_firmware.collar import Collar
from aar_firmware.lorawan import find_data_rate
from aar_host.collar.battery import estimate_battery
from aar_host.collar.power import Power
from tests.support.device import peak_model

MODEL = peak_model(25.0, 125, ACCELEROMETER)


@pytest.mark.parametrize(("size", "factor", "ms"), [(0, 7, 46.3), (11, 7, 61.7), (11, 10, 370.7), (51, 12, 2793.5)])
def test_airtime_is_what_lorawan_tables_give(size, factor, ms):
    assert 1000 * find_data_rate("EU868", factor).airtime_seconds(size) == pytest.approx(ms, abs=0.05)


def test_the_parts_and_the_cells_own_loss_add_up_to_the_days():
    plan = Collar().plan(peak_model())
    idle, busy = (estimate_battery(plan, cycles, Power(1000, 87.66)) for cycles in (0, 32_000_000))
    assert busy.current_ua.processor - idle.current_ua.processor == pytest.approx(3300 / 10, abs=0.02)
    *parts, total = dict(busy.current_ua).values()
    assert (sum(parts), busy.days) == pytest.approx((total, 1e6 / (total + 100) / 24), abs=0.06)
    assert not busy.warnings


@pytest.mark.parametrize("sensor", ["adxl362", "lis2dw12"])
@pytest.mark.parametrize("region", ["EU868", "US915"])
def test_a_light_model_keeps_to_25_microamperes_and_is_promised_no_more_than_the_shelf_life(sensor, region):
    battery = estimate_battery(Collar(sensor=sensor, radio="rak3172", region=region).plan(MODEL), 350_000, Power())
    assert 10 < battery.current_ua.total <= 25
    assert battery.days == 3652.5


def test_the_sensors_mode_sets_its_current():
    plans = [Collar(low_power=True).plan(MODEL), Collar().plan(MODEL), Collar().plan(peak_model())]
    plans.append(Collar(sensor="lis2dw12", mode="low-power-3").plan(MODEL))
    assert [estimate_battery(plan, 0, Power()).current_ua.sensor for plan in plans] == [26, 170, 550, 11]


def test_what_cannot_work_is_said():
    warnings = estimate_battery(Collar("vector", spreading_factor=12).plan(MODEL), 400_000_000, Power()).warnings
    for warning, words in zip(warnings, ["EU868 allows 1%", "allows 30 s", "cannot keep up"], strict=True):
        assert words in warning
    for wrong in ({"cell_mah": float("nan")}, {"cell_mah": 0}, {"self_discharge_percent": -1}, {"shelf_years": 0}):
        with pytest.raises(AarError):
            Power(**wrong)
