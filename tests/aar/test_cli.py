import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
from matplotlib.image import imread

from aar.cli import app
from aar.curation import fetch
from tests.support.recordings import AXES, assert_holds, bouts_of, moments, only, saved, tidy, windows_of


@pytest.fixture
def aar_data(capsys):
    """Runs the command, and gives its JSON, or its text on stderr if it fails."""

    def run(*arguments, shown=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            app([*map(str, arguments), *([] if shown else ["--json"])])
        said = capsys.readouterr()
        return said.err if ended.value.code else said.out if shown else json.loads(said.out)

    return run


def test_a_simulated_herd_is_a_tidy_table_marked_as_synthetic(tmp_path, aar_data):
    for name in ("a.csv", "b.csv"):
        aar_data("simulate", tmp_path / name, "--animals", 3, "--minutes", 2)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    found = aar_data("inspect", tmp_path / "a.csv")
    assert (found["animals"], found["samples"], found["rate_hz"], found["synthetic"]) == (3, 9000, 25, True)
    assert (list(found["labels"]), sum(found["labels"].values())) == (
        ["eating", "other", "rumination"],
        pytest.approx(360),
    )
    windows = windows_of(tmp_path / "a.csv", 10)
    assert (windows.synthetic, len(windows)) == (True, found["windows"])


def test_no_command_replaces_a_users_file(tmp_path, aar_data):
    saved(tmp_path, {"goat.csv": tidy(), "dataset.toml": "# mine"})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "not a synthetic herd" in aar_data("simulate", tmp_path / "goat.csv")
    assert "--force" in aar_data("convert", tmp_path, tmp_path / "goat.csv")
    assert "being read" in aar_data("convert", tmp_path, tmp_path / "goat.csv", "--force")
    assert "exists already" in aar_data("init", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_inspect_accounts_for_every_sample(tmp_path, aar_data):
    table = tidy([("[bold]$\\frac$", 11), (None, 3), ("sneeze", 2), ("_graze", 20)])
    found = aar_data("inspect", saved(tmp_path, {"goat.csv": table}))
    assert found["by_animal"] == {"Zoé": {"seconds": 36, "labels": {"[bold]$\\frac$": 11, "_graze": 20, "sneeze": 2}}}
    assert found["windows"] * 250 + sum(each["samples"] for each in found["dropped"]) == found["samples"] == 900
    shown = aar_data("inspect", tmp_path, "--plot", "--runs", tmp_path / "runs", shown=True)
    assert "[bold]$\\frac$" in shown
    assert "Dropped 75 samples, unlabelled: goat.csv" in shown
    assert imread(tmp_path / "runs/inspect.png")[:, :, :3].std() > 0.1


@pytest.mark.parametrize("name", ["tidy.csv", "tidy.parquet"])
def test_a_converted_table_needs_no_description(tmp_path, aar_data, name):
    table = tidy([("=graze, slowly", 4), (None, 1), ("rest", 4)])
    export = table.with_columns(moments("%d.%m.%Y %H:%M:%S%.3f"), pl.col(AXES) * 1000).drop("animal")
    saved(tmp_path / "in", {"Zoé.csv": export}, 'units.accelerometer = "mg"')
    assert aar_data("convert", tmp_path / "in", tmp_path / name)["samples"] == 225
    assert_holds(recording := only(tmp_path / name), table)
    assert (recording.animal, recording.time[0]) == ("Zoé", only(tmp_path / "in").time[0])
    assert name != "tidy.csv" or '"\'=graze, slowly"' in (tmp_path / name).read_text()


def test_converting_keeps_labels_that_hold_at_once_and_files_apart(tmp_path, aar_data):
    one = tidy([("s", 2), (None, 2)]).with_columns(posture=pl.when(pl.col("time") < 3).then(pl.lit("lying")))
    two = tidy([("avoid", 4)], seed=1).with_columns(posture=pl.lit("no"))
    saved(tmp_path / "in", {"1.csv": one, "2.csv": two}, 'columns.label = ["label", "posture"]')
    aar_data("convert", tmp_path / "in", tmp_path / "tidy.csv")
    recording = only(tmp_path / "tidy.csv")
    assert bouts_of(recording) == [("lying+s", 50), ("lying", 25), (None, 25), ("avoid", 100)]
    assert recording.segments == [slice(0, 100), slice(100, 200)]


def test_converting_loses_neither_labels_nor_a_doubt_about_the_animals(tmp_path, aar_data):
    days = {f"cow1_{day}.csv": tidy(seed=seed).drop("animal") for seed, day in enumerate(["monday", "friday"])}
    assert "which animal" in aar_data("convert", saved(tmp_path / "days", days), tmp_path / "tidy.csv")
    mixed = {"1.csv": tidy(), "2.csv": tidy(seed=1).rename({"label": "behaviour1"}).with_columns(behaviour2=1)}
    assert "multi_label = true" in aar_data("convert", saved(tmp_path / "mixed", mixed), tmp_path / "tidy.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["days", "mixed"]


def test_a_drafted_description_reads_exports_and_their_annotations(tmp_path, aar_data):
    files = {"README.txt": "Recorded in May, by us, in barn B.\n", "weights.csv": "goat,kg,day\nAda,41,Monday\n"}
    for seed, name in enumerate(["Ada", "Bo"]):
        files[f"{name}.csv"] = tidy(seed=seed).select(moments(), pl.col(AXES) * 9.80665)
        files[f"{name}_labels.txt"] = f"0\t{4 + seed}\teat\n8\t12\tlie\n"
    assert "aar-data init" in aar_data("inspect", saved(tmp_path, {"a/weights.csv": files["weights.csv"]}) / "a")
    aar_data("init", saved(tmp_path, files))
    found = aar_data("inspect", tmp_path)
    assert (found["animals"], found["labels"]) == (2, {"eat": 9, "lie": 8})
    assert 1 < found["ranges"]["az"][1] < 1.5


def test_a_draft_leaves_a_choice_of_sensors_to_the_user(tmp_path, aar_data):
    table = tidy().select("time", "label", pl.col(AXES).name.prefix("neck_"), (-pl.col(AXES)).name.prefix("ear_"))
    aar_data("init", saved(tmp_path, {"goat.csv": table}))
    assert "choose between these columns" in aar_data("inspect", tmp_path)
    saved(tmp_path, {}, re.sub(r'# (a. = "neck)', r"\1", (tmp_path / "dataset.toml").read_text()))
    assert_holds(only(tmp_path), tidy(), AXES)


@pytest.mark.parametrize(
    "path",
    [
        "{label}/{words}_{animal}_20240517.csv",
        "{words}_{animal}_{n}.csv",
        "{label}/{animal}_day{n}.csv",
        "{label}/{n}_{label}_{animal}.csv",
    ],
)
def test_a_draft_finds_animals_beside_labels_of_two_words(tmp_path, aar_data, path):
    clips = [("active mount", 21), ("active mount", 22), ("head nodding", 21), ("walking", 22)]
    files = {
        path.format(label=label, words=label.replace(" ", "_"), animal=animal, n=n): tidy(seed=n).select("time", *AXES)
        for n, (label, animal) in enumerate(clips)
    }
    aar_data("init", saved(tmp_path, files))
    draft = (tmp_path / "dataset.toml").read_text()
    assert "It gives 2 animals: 21, 22" in draft
    found = aar_data("inspect", saved(tmp_path, {}, draft.replace("# files", "files", 1)))
    assert list(found["by_animal"]) == ["21", "22"]
    assert [label.replace("_", " ") for label in found["labels"]] == ["active mount", "head nodding", "walking"]


def test_metrics_are_written_for_each_epoch_and_replace_nothing(tmp_path, aar_data):
    data = saved(tmp_path / "in", {"goat.csv": tidy(animal="=Bo").with_columns(moments()).drop("label")})
    found = aar_data("metrics", data, "--epoch", 10, "--runs", tmp_path)
    assert (found["epochs"], found["notes"]) == (2, [])
    table = pl.read_csv(found["path"])
    assert table.columns == ["animal", "file", "start", "seconds", "odba", "vedba", "pitch", "roll"]
    assert table.row(1)[:4] == ("'=Bo", "goat.csv", "2024-05-17T10:00:10.000", 6)
    assert "--force" in aar_data("metrics", data, "--runs", tmp_path)
    assert "being read" in aar_data("metrics", data, "--out", data / "goat.csv", "--force")


@pytest.fixture
def serve(monkeypatch):
    """Serves an archive of the given files on loopback, and gives its address."""
    monkeypatch.setenv("no_proxy", "*")
    archives = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in archives else 404)
            self.end_headers()
            self.wfile.write(archives.get(self.path, b""))

        def log_message(self, *_):
            pass

    def offer(files, cut=None):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, data in files.items():
                archive.writestr(f"top/{name}", data)
        archives["/set.zip"] = content.getvalue()[:cut]
        return f"http://127.0.0.1:{server.server_port}/set.zip"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield offer
        server.shutdown()


def test_fetch_keeps_only_a_download_that_has_the_pinned_checksum(tmp_path, aar_data, serve, monkeypatch):
    files = {"Walking/1.csv": b"1,2,3\n", "Walking/2.csv": b"4,5,6\n"}
    url = serve(files | {"Walking/2.csv": b"4,5,7\n"})
    monkeypatch.setitem(
        fetch.PUBLIC_SETS, "small", fetch.PublicSet(url, r"Walking/\w+\.csv", fetch.digest_of(files), "")
    )
    command = ("fetch", "small", "--to", tmp_path)
    assert "pinned checksum" in aar_data(*command)
    assert "404" in aar_data(*command, "--url", url + ".gone")
    serve(files, cut=100)
    assert "whole zip archive" in aar_data(*command)
    assert not list(tmp_path.iterdir())

    serve(files | {"README.md": b"", "../outside.csv": b""})
    assert aar_data(*command)["files"] == 2
    assert {
        path.relative_to(tmp_path / "small").as_posix(): path.read_bytes() for path in tmp_path.rglob("*.*v")
    } == files
    assert aar_data(*command, "--url", url + ".gone")["files"] == 2
    (tmp_path / "small/Walking/1.csv").write_text("edited")
    assert "Move it away" in aar_data(*command)


def test_the_pinned_checksum_is_that_of_the_real_cow_set(tmp_path, aar_data, serve, datasets):
    folder = datasets / "cow-walking"
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.csv")}
    url = serve(files | {"Resting/43_Resting_1_2_3.csv": b"left out"})
    assert aar_data("fetch", "cow-walking", "--to", tmp_path, "--url", url)["files"] == 439
    assert len(list(tmp_path.glob("cow-walking/*/*"))) == 439
