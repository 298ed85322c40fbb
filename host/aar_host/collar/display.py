"""A collar's results, laid out for a person."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from aar.io.command import new_table
from aar_host.collar.battery import Battery

if TYPE_CHECKING:
    from aar_host.collar.history import Entry, History
    from aar_host.collar.ledger import Ledger
    from aar_host.collar.replay import ReplayResult


def battery_tables(battery: Battery) -> list[RenderableType]:
    table = new_table("nRF52840 collar (estimated)", "Sensor", "Processor", "Sleep", "Radio", "Total")
    table.add_row("Average µA", *(f"{current:,.1f}" for _, current in battery.current_ua))
    return [
        table,
        f"Estimated: {battery.days:,.0f} days on {battery.cell_mah:,g} mAh. {battery.uplink_bytes} bytes every "
        f"{battery.period_seconds:g} s take {battery.airtime_ms:,.0f} ms at SF{battery.spreading_factor}, "
        f"{battery.airtime_seconds_per_day:,.0f} s a day.",
        *battery.warnings,
    ]


def replay_tables(result: "ReplayResult") -> list[RenderableType]:
    table = new_table("Seconds", "Collar", "PC, from the sensor", "PC, from the recording")
    budgets = (result.budget, result.budget_from_sensor, result.budget_from_recording)
    for name in result.budget:
        table.add_row(name, *(f"{budget[name]:,g}" for budget in budgets))
    shown: list[RenderableType] = [
        f"Emulated collar: {result.minutes:g} minutes of {'synthetic ' * result.synthetic}recordings, "
        f"{result.windows:,} windows, {result.lost_windows:,} lost, {result.restarts:,} restarts.",
        f"{result.mismatches:,} of {len(result.payloads):,} uplinks differ from the PC's for the sensor's samples.",
    ]
    if result.label_agreement is not None:
        shown += [f"The label is the PC's for the recording in {result.label_agreement:.1%} of windows.", table]
    return [*shown, *battery_tables(result.battery)]


def ledger_tables(ledger: "Ledger") -> list[RenderableType]:
    summary = ledger.summary()
    table = new_table("Behaviour", "Hours")
    for name, seconds in (*summary.seconds.items(), ("(lost on the collar)", summary.lost_seconds)):
        table.add_row(name, f"{seconds / 3600:,.2f}")
    return [
        f"Added {summary.added:,} uplinks to {summary.csv}, and passed over {summary.repeated:,} repeated ones.",
        *(f"Refused {count:,}: {cause}." for cause, count in summary.refused.items()),
        f"Uplinks in all: {summary.uplinks:,}. Collars: {summary.collars:,}. "
        f"Missing uplinks: {summary.missing:,}. Restarts: {summary.restarts:,}.",
        table,
    ]


def entry_line(entry: "Entry", history: "History") -> str:
    model, uplink = history.layout.model, entry.uplink
    windows = [*zip(model.classes, uplink.counts, strict=False), ("lost", uplink.lost)]
    times = ", ".join(f"{name} {count * model.shape.seconds:g} s" for name, count in windows if count)
    notes = filter(None, [entry.event, f"{entry.missed:,} missed before it" * bool(entry.missed)])
    return f"{entry.packet.collar}, period {entry.period}: {times}" + "".join(f" ({note})" for note in notes)
