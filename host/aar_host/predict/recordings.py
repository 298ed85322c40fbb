"""New recordings as a model's windows, refused if they are too unlike its training data for it to judge."""

from collections.abc import Iterator

from pydantic import BaseModel

from aar.dataset import Data, TimedWindows, Truth, timed_windows
from aar.dataset.audit import Audit
from aar.dataset.recording import Recording
from aar.dataset.sources import open_dataset
from aar.training_data import Comparison, TrainingData
from aar_export.stored import Export


class _Run(BaseModel):
    """The part of run.json that is of use here."""

    animals: list[str] | None = None
    source: dict[str, object] = {}


def training_data(export: Export) -> TrainingData:
    """A version 1 export has no such record, so its check windows and its run stand in."""
    recorded = export.manifest.training_data
    return recorded or TrainingData.measured(export.check_windows, export.model.shape, animals=_run(export).animals)


def judgeable_windows(
    export: Export, data: Data, audit: Audit | None = None, truth: Truth | None = None
) -> Iterator[TimedWindows]:
    """`timed_windows` in the model's shape. It raises `DataError` at a slower recording or a faulty sensor."""
    comparison = Comparison(training_data(export), export.model.shape)
    check_units = all(part.description.units.check for part in open_dataset(data).parts)
    source = str(_run(export).source.get("data", "DATA"))

    def check_rate(recording: Recording) -> None:
        comparison.check_rate(recording.file, recording.rate_hz, source)

    for batch in timed_windows(data, export.model.shape, audit=audit, truth=truth, on_recording=check_rate):
        if check_units:
            comparison.check_sensors(batch.animal, batch.file, batch.samples)
        yield batch


def _run(export: Export) -> _Run:
    """An export works without its run."""
    try:
        return _Run.model_validate_json((export.folder.parent / "run.json").read_bytes())
    except (OSError, ValueError):
        return _Run()
