import pytest
from filelock import FileLock

from aar.errors import StoreError
from aar.io import files
from aar.io.files import atomic_file, atomic_folder, locked_folder


def write(folder, text, fail=False):
    with atomic_folder(folder) as new:
        (new / "file").write_text(text)
        if fail:
            raise OSError("disk full")


def test_a_failed_write_leaves_the_last_folder_and_no_litter(tmp_path):
    write(tmp_path / "run", "first")
    with pytest.raises(OSError, match="disk full"):
        write(tmp_path / "run", "second", fail=True)
    assert (tmp_path / "run" / "file").read_text() == "first"
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["run"]


def test_a_writer_killed_between_its_two_renames_loses_nothing(tmp_path):
    write(tmp_path / "run", "first")
    (tmp_path / "run").rename(tmp_path / ".run.old")
    with locked_folder(tmp_path / "run") as folder:
        assert (folder / "file").read_text() == "first"


def test_a_file_is_replaced_only_when_complete(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with atomic_file(path) as scratch:
        scratch.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"


def test_a_link_is_written_through_and_a_folder_is_refused(tmp_path):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "table.csv")
    with atomic_file(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), (tmp_path / "table.csv").read_text()) == (True, "new")
    with pytest.raises(StoreError, match="is a folder"), atomic_file(tmp_path):
        pass


def test_a_command_that_has_to_wait_says_so(tmp_path, monkeypatch):
    other, said = FileLock(tmp_path / ".run.lock"), []
    monkeypatch.setattr(files, "_SILENT_WAIT_SECONDS", 0)
    monkeypatch.setattr(files.progress, "print", lambda line, **_: (said.append(line), other.release()))
    other.acquire()
    write(tmp_path / "run", "second")
    assert said == [f"Waiting for another command, which is using {tmp_path / 'run'}."]


def test_a_folder_that_cannot_be_written_is_read_without_a_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(files.os, "access", lambda *_: False)
    with locked_folder(tmp_path / "run"):
        assert not list(tmp_path.iterdir())
