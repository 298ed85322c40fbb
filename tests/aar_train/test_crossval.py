import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pytest

from aar.errors import ModelError, StoreError, ToolError
from aar.io.files import atomic_file
from aar_train import task
from aar_train.crossval import jobs, pools, runner
from aar_train.crossval.runner import Split, Trial, due_jobs, fit_all
from aar_train.crossval.store import Store, code_key
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.study import ablations
from aar_train.study.grid import Ablation
from tests.support.herds import easy_windows


def trials_of(windows, *models, folds=None, **options):
    split = Split(windows, {"loso": folds or make_folds(windows, "loso", 42)})
    return [Trial(model, split, "loso", Settings(model, epochs=1, **options)) for model in models]


def in_process(folder):
    return pools.local_cores(folder / "scratch", 1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.safetensors")}


def spy(monkeypatch, module, name):
    """The results of each call."""
    results, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: results.append(real(*args)) or results[-1])
    return results


@pytest.fixture(scope="module")
def herd():
    windows = easy_windows(each=10, channels=3)
    noise = np.random.default_rng(0).normal(0, 900, windows.samples.shape)
    return replace(windows, samples=(windows.samples + noise).astype(np.int16))


@pytest.mark.parametrize(
    ("model", "options"),
    [("a", {"top": 10}), ("mlp", {}), ("cnn", {}), ("e", {})],
    ids=["ranked features", "scaler and selection", "signal scaler", "calibration and early stops"],
)
def test_nothing_of_a_test_animal_reaches_a_fit(model, options, herd, monkeypatch, tmp_path):
    """Whatever is done to the test animal, the model is the same. Let that animal in, and this check sees it."""
    fits, tested = spy(monkeypatch, jobs, "fit_model"), herd.animal == 0
    samples, labels = herd.samples.copy(), herd.labels.copy()
    samples[tested], labels[tested] = -7 * samples[tested][::-1], (labels[tested] + 1) % 3
    poisoned = replace(herd, samples=samples, labels=labels)

    def learned(windows, leak=None):
        fold = make_folds(windows, "loso", 42)[0]
        fold = replace(fold, **{leak: np.union1d(getattr(fold, leak), fold.test)}) if leak else fold
        store = Store(tmp_path / str(len(fits)))
        fit_all(trials_of(windows, model, folds=[fold], **options), store, in_process(tmp_path))
        return fits[-1].float_model.hash, fits[-1].int8_model.hash, fits[-1].extractor.losses

    assert learned(herd) == learned(poisoned)
    leak = "validation" if model == "e" else "train"
    assert learned(herd, leak) != learned(poisoned, leak)


def test_an_extractor_is_trained_once_for_the_models_that_share_it(herd, tmp_path):
    due = due_jobs(trials_of(herd, "b", "c", "e", "rf", "svm"), Store(tmp_path))
    assert [[fit.model for fit in job.fits.values()] for job in due[::3]] == [["b", "c"], ["e"], ["rf", "svm"]]
    assert len(due) == 9


def test_a_shared_extractor_and_features_give_the_fit_that_a_model_gets_alone(herd, monkeypatch, tmp_path):
    extractors, tables = spy(monkeypatch, jobs, "fit_extractor"), spy(monkeypatch, task, "tabulate")
    fit_all(trials_of(herd, "rf", "svm"), Store(tmp_path / "both"), in_process(tmp_path))
    assert (len(extractors), len(tables)) == (3, 1)
    fit_all(trials_of(herd, "svm"), Store(tmp_path / "alone"), in_process(tmp_path / "alone"))
    assert contents(tmp_path / "alone").items() < contents(tmp_path / "both").items()


def test_a_kept_fit_is_reused_only_for_the_same_windows_fold_and_settings(herd, tmp_path):
    store, (trial,) = Store(tmp_path), trials_of(herd, "svm")
    assert fit_all([trial], store, in_process(tmp_path)).fitted == 3
    assert fit_all(trials_of(herd, "svm"), store, pool=None).reused == 3
    samples = herd.samples.copy()
    samples[-1, -1, -1] += 1
    for changed in (
        trials_of(replace(herd, samples=samples), "svm"),
        trials_of(replace(herd, labels=herd.labels[::-1]), "svm", folds=trial.split.folds["loso"]),
        trials_of(herd, "svm", folds=make_folds(herd, "loso", 1)),
        trials_of(herd, "svm", seed=1),
        trials_of(herd, "svm", input="axes"),
        [replace(trial, method=ablations.Ablated(Ablation("mean")))],
    ):
        assert len(due_jobs(changed, store)) == 3


def test_a_damaged_fit_is_done_again(herd, tmp_path):
    store, trials = Store(tmp_path), trials_of(herd, "svm")
    fit_all(trials, store, in_process(tmp_path))
    before = contents(tmp_path)
    for path in tmp_path / next(iter(before)), *tmp_path.rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:200])
    assert fit_all(trials, store, in_process(tmp_path)).fitted == 1
    assert contents(tmp_path) == before


def test_a_fit_that_fails_does_not_stop_the_others(herd, monkeypatch, tmp_path):
    def fit_model(task, extractor, real=jobs.fit_model):
        if (task.settings.model, task.fold.name) == ("rf", "goat 1"):
            raise ModelError("training diverged")
        return real(replace(task, settings=Settings("svm")), extractor)

    monkeypatch.setattr(jobs, "fit_model", fit_model)
    work = fit_all(trials_of(herd, "rf", "svm"), Store(tmp_path), in_process(tmp_path))
    assert (work.fitted, work.failed) == (5, {"rf": "testing on goat 1: training diverged"})


def test_a_worker_with_other_code_is_refused(herd, tmp_path):
    job = replace(due_jobs(trials_of(herd, "svm"), Store(tmp_path))[0], code="other")
    with pytest.raises(ToolError, match="install the same"):
        jobs.run_job(herd, job, tmp_path)


def test_a_change_to_a_kernel_or_any_other_source_makes_kept_fits_stale(herd, monkeypatch, tmp_path):
    (package := tmp_path / "made_up").mkdir()
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(jobs.Method, "packages", ("made_up",))
    monkeypatch.setattr(runner, "code_key", code_key.__wrapped__)
    keys = []
    for kernel in "int x;", "int y;", "int x;":
        (package / "kernel.c").write_text(kernel)
        keys.append(set(trials_of(herd, "svm")[0].fits))
    assert keys[0] == keys[2]
    assert keys[0].isdisjoint(keys[1])


def test_windows_that_change_under_a_study_are_not_fitted(herd, tmp_path):
    def mapped(samples):
        with atomic_file(tmp_path / "samples.npy") as scratch:
            np.save(scratch, samples)
        return replace(herd, samples=np.asarray(np.load(tmp_path / "samples.npy", "r")))

    job = due_jobs(trials_of(first := mapped(herd.samples), "svm"), Store(tmp_path))[0]
    assert jobs.run_job(first, job, tmp_path)
    with pytest.raises(StoreError, match="recordings changed"):
        jobs.run_job(mapped(herd.samples[::-1]), job, tmp_path)


@dataclass(frozen=True)
class Endless(jobs.Method):
    def result(self, task, extractor):
        time.sleep(3600)


def test_jobs_end_at_a_deadline(herd, tmp_path):
    (trial,) = trials_of(herd, "svm")
    pool = pools.local_cores(tmp_path, 2, deadline=time.monotonic() + 0.5)
    assert fit_all([replace(trial, method=Endless())], Store(tmp_path), pool).fitted == 0


def test_each_ablation_trains_another_network(herd, monkeypatch, tmp_path):
    fits = spy(monkeypatch, jobs, "fit_model")
    (whole,) = trials_of(herd, "iba-net", folds=make_folds(herd, "loso", 42)[:1])
    changes = [Ablation(), Ablation("mean"), Ablation("fifth-rate"), Ablation("fifth-rate", "cross-entropy")]
    fit_all(
        [replace(whole, method=ablations.Ablated(change)) for change in changes], Store(tmp_path), in_process(tmp_path)
    )
    assert len({fit.float_model.hash for fit in fits}) == 4
    assert fits[2].extractor.parameters < fits[0].extractor.parameters / 3


def test_the_ablations_losses_are_what_their_names_say(herd):
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

    fold = make_folds(herd, "loso", 42)[0]
    uneven = task.Task(herd, replace(fold, train=fold.train[6:]), Settings("iba-net"))
    logits, labels = torch.randn(30, 3, generator=torch.Generator().manual_seed(0)), torch.arange(30) % 3
    each = cross_entropy(logits, labels, reduction="none")
    weights = torch.from_numpy(uneven.class_counts.mean() / uneven.class_counts)[labels]
    truth = one_hot(labels).float()
    counted = torch.maximum(truth, logits > np.log(0.7 / 0.3))
    expected = {
        "cross-entropy": each,
        "weighted-cross-entropy": weights * each,
        "acsl": (counted * binary_cross_entropy_with_logits(logits, truth, reduction="none")).sum(dim=1),
    }
    for loss, values in expected.items():
        objective = ablations.define(Ablation(loss=loss), uneven).objective
        assert objective(logits, None, labels).item() == pytest.approx(values.mean().item())


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def dask_process(folder, role, *arguments):
    """On loopback only, in a folder of its own."""
    folder.mkdir()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(
        [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *local], cwd=folder
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def test_a_cluster_that_loses_a_worker_gives_the_local_result(herd, tmp_path):
    """The windows are in this process's memory alone, so no worker can have read them from a disk."""
    distributed = pytest.importorskip("distributed")
    trials = [trial for seed in range(2) for trial in trials_of(herd, "svm", "cnn", seed=seed)]
    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        stack.enter_context(dask_process(tmp_path / "scheduler", "scheduler", "--port", "0", "--scheduler-file", file))
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address, workers = json.loads(file.read_text())["address"], {}
        for name in "one", "two":
            options = ["--name", name, "--nthreads", "2", "--no-nanny", "--local-directory", "."]
            workers[name] = stack.enter_context(dask_process(tmp_path / name, "worker", address, *options))
        watcher = stack.enter_context(distributed.Client(address, set_as_default=False))
        watcher.wait_for_workers(2, timeout=300)
        names = {at: worker["name"] for at, worker in watcher.scheduler_info()["workers"].items()}

        def kill_a_busy_worker(_, done):
            busy = [names[at] for at, tasks in watcher.processing().items() if tasks]
            if done and busy and len(workers) == 2:
                workers.pop(busy[0]).kill()

        work = fit_all(trials, Store(tmp_path / "cluster"), pools.cluster(address), kill_a_busy_worker)
    assert (len(workers), work.fitted, work.failed) == (1, 12, {})
    fit_all(trials, Store(tmp_path / "local"), in_process(tmp_path))
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


def test_an_address_with_no_scheduler_is_named(herd, monkeypatch, tmp_path):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ToolError, match=f"no Dask scheduler answers at {address}"):
            fit_all(trials_of(herd, "svm"), Store(tmp_path), pools.cluster(address))
