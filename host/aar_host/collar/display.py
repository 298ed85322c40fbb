"""A collar's results, laid out for a person."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from aar.graph.decisions import FLAGS
from aar.io.command import new_table
from aar_host.collar.battery import Battery

if TYPE_CHECKING:
    from aar.graph.model import Model
    from aar_host.collar.flash_log import FlashLog
    from aar_host.collar.history import Entry
    from aar_host.collar.ledger import LedgerSummary
    from aar_host.collar.replay import ReplayResult


def battery_tables(battery: Battery) -> list[RenderableType]:
    table = new_table("Estimated", *(part.capitalize() for part, _ in battery.current_ua))
    table.add_row("Average µA", *(f"{current:,.1f}" for _, current in battery.current_ua))
    capped = battery.days >= round(365.25 * battery.shelf_years, 1)
    return [
        table,
        f"Estimated for an nRF52840 with the {battery.sensor} in {battery.sensor_mode} mode and a RAK3172: "
        f"{battery.days:,.0f} days{', the shelf life,' * capped} on {battery.cell_mah:,g} mAh that lose "
        f"{battery.self_discharge_percent:g}% a year. {battery.uplink_bytes} bytes every "
        f"{battery.uplink_interval_seconds:g} s take {battery.airtime_ms:,.0f} ms at SF{battery.spreading_factor}, "
        f"{battery.airtime_seconds_per_day:,.1f} s a day.",
        *battery.warnings,
    ]


def replay_tables(result: "ReplayResult") -> list[RenderableType]:
    table = new_table("Seconds", "Collar", "PC, from the sensor", "PC, from the recording")
    budgets = (result.budget, result.budget_from_sensor, result.budget_from_recording)
    for name in result.budget:
        table.add_row(name, *(f"{budget[name]:,g}" for budget in budgets))
    shown: list[RenderableType] = [
        f"Emulated collar: {result.minutes:g} minutes of {'synthetic ' * result.synthetic}recordings, "
        f"{result.windows:,} windows, {result.lost_windows:,} lost, {result.flagged_windows:,} flagged, "
        f"{result.restarts:,} restarts, in periods of {result.collar['period_seconds']:g} s.",
        f"{result.mismatches:,} of {len(result.payloads):,} uplinks and {result.window_mismatches:,} labels differ "
        "from the PC's for the sensor's samples.",
    ]
    if result.label_agreement is not None:
        shown += [f"The label is the PC's for the recording in {result.label_agreement:.1%} of windows.", table]
    return [*shown, *battery_tables(result.battery)]


def ledger_tables(summary: "LedgerSummary") -> list[RenderableType]:
    table = new_table("Behaviour", "Hours")
    apart = ("(lost on the collar)", summary.lost_seconds), ("(flagged)", summary.flagged_seconds)
    for name, seconds in (*summary.seconds.items(), *apart):
        table.add_row(name, f"{seconds / 3600:,.2f}")
    return [
        f"Added {summary.added:,} periods to {summary.csv}, and passed over {summary.repeated:,} repeated ones.",
        *(f"Refused {count:,}: {cause}." for cause, count in summary.refused.items()),
        f"Periods in all: {summary.uplinks:,}. Collars: {summary.collars:,}. "
        f"Missing periods: {summary.missing:,}. Restarts: {summary.restarts:,}.",
        table,
    ]


def entry_line(entry: "Entry", model: "Model") -> str:
    period = entry.period
    apart = ("lost", period.lost), (FLAGS[period.flag], period.flagged)
    windows = [*zip(model.classes, period.counts, strict=False), *apart]
    times = ", ".join(f"{name} {count * model.shape.seconds:g} s" for name, count in windows if count)
    notes = filter(None, [entry.event, f"{entry.missed:,} missed before it" * bool(entry.missed)])
    return f"{entry.collar}, period {entry.place}: {times}" + "".join(f" ({note})" for note in notes)


def log_lines(log: "FlashLog", erased: bool) -> list[str]:
    state = "has been erased" if erased else f"is {log.full_share:.0%} full; --erase frees it"
    return [
        *[f"Passed over {log.damaged:,} damaged records; a power cut can leave one."] * bool(log.damaged),
        f"The clock is set. The flash {state}.",
        *["The sensor does not answer: check its wires, and --sensor."] * (not log.sensor_running),
    ]
