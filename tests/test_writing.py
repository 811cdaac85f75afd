"""Real processes, killed and racing, and a real refusal from the file system."""

import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from sbhmm.errors import InputError
from sbhmm.writing import locked, write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals, limits and permissions are POSIX's")

PREAMBLE = """
import os, resource, sys
from pathlib import Path
from sbhmm.writing import locked, write_atomically
path = Path(sys.argv[1])
"""
# It stops with its content written but not yet in place, until it is told to go on.
PAUSED_WRITER = """
fsync = os.fsync
def pause(descriptor):
    os.fsync = fsync
    print(flush=True)
    input()
os.fsync = pause
write_atomically(path, b"a voice", overwrite=path.exists())
"""


@pytest.fixture
def path(tmp_path):
    write_atomically(tmp_path / "model", b"old", overwrite=False)
    return tmp_path / "model"


@pytest.fixture
def start():
    with ExitStack() as running:

        def start(script, *arguments):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            command = [sys.executable, "-c", PREAMBLE + script, *map(str, arguments)]
            process = running.enter_context(
                subprocess.Popen(command, cwd=Path(__file__).parents[1], text=True, **pipes)
            )
            running.callback(process.kill)
            return process

        yield start


def contents(folder):
    return sorted(content for file in folder.iterdir() if (content := file.read_bytes()))


def test_a_killed_writer_leaves_the_old_file_and_the_next_write_leaves_no_trace_of_it(path, start):
    writer = start(PAUSED_WRITER, path)
    writer.stdout.readline()
    writer.send_signal(signal.SIGKILL)
    writer.wait()
    assert path.read_bytes() == b"old"
    assert contents(path.parent) == [b"a voice", b"old"]
    write_atomically(path, b"new", overwrite=True)
    assert contents(path.parent) == [b"new"]


def test_a_live_writer_holds_up_only_writers_of_its_own_file(path, start):
    writer = start(PAUSED_WRITER, path)
    writer.stdout.readline()
    write_atomically(path.with_name("model.2"), b"other", overwrite=False)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(write_atomically, path, b"new", overwrite=True)
        try:
            with pytest.raises(TimeoutError):
                waiting.result(timeout=0.2)
            assert contents(path.parent) == [b"a voice", b"old", b"other"]
        finally:
            writer.communicate("\n")
    assert writer.returncode == 0
    assert contents(path.parent) == [b"new", b"other"]


def test_no_edit_is_lost_between_processes_and_a_reader_sees_only_whole_files(path, start):
    script = """
for _ in range(10):
    with locked(path):
        write_atomically(path, path.read_bytes() + sys.argv[2].encode() * 50_000, overwrite=True)
"""
    link = path.with_name("link")
    link.symlink_to(path.name)
    writers = [start(script, name, letter) for name, letter in ((path, "a"), (link, "b"), (path, "c"))]
    while any(writer.poll() is None for writer in writers):
        assert len(path.read_bytes()) % 50_000 == len(b"old")
    assert [path.read_bytes().count(letter) for letter in b"abc"] == [500_000] * 3
    assert link.is_symlink()


def test_no_edit_is_lost_between_threads(path):
    def append(letter):
        with locked(path), locked(str(path)):
            write_atomically(path, path.read_bytes() + bytes([letter]), overwrite=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(40)))
    assert sorted(path.read_bytes().removeprefix(b"old")) == list(range(40))


def test_a_file_that_appears_during_the_write_is_not_overwritten(tmp_path, start):
    writer = start(PAUSED_WRITER, tmp_path / "model")
    writer.stdout.readline()
    (tmp_path / "model").write_bytes(b"theirs")
    assert "exists already" in writer.communicate("\n")[1]
    assert contents(tmp_path) == [b"theirs"]


def test_a_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    write_atomically(tmp_path / "model", b"first", overwrite=False)
    with pytest.raises(InputError, match="exists already"):
        write_atomically(tmp_path / "model", b"second", overwrite=False)
    assert contents(tmp_path) == [b"first"]


@pytest.mark.parametrize("size", [2000, 2_000_000], ids=["buffered", "direct"])
def test_a_full_disk_is_reported_by_the_files_name_and_changes_nothing(path, start, size):
    script = f"""
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    write_atomically(path, bytes({size}), overwrite=True)
except OSError as error:
    print(error.errno, error.filename)
"""
    assert start(script, path).communicate()[0] == f"{errno.EFBIG} {path}\n"
    assert contents(path.parent) == [b"old"]


def test_a_link_leads_to_the_file_even_before_there_is_one(tmp_path):
    link, real = tmp_path / "current", tmp_path / "models" / "first"
    link.symlink_to("models/first")
    for content in (b"old", b"new"):
        write_atomically(link, content, overwrite=content == b"new")
        assert link.is_symlink()
        assert contents(real.parent) == [content]


def test_only_a_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(InputError, match="not a file"):
            write_atomically(path, b"new", overwrite=True)


def test_a_new_file_is_private_and_a_replaced_one_keeps_its_permissions(path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o440)
    os.utime(path, (0, 0))
    write_atomically(path, b"new", overwrite=True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o440
    assert path.stat().st_mtime > 0


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_stays_or_else_the_group_loses_its_access(path, monkeypatch):
    def access():
        return path.stat().st_uid, path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)

    def refuse(*_):
        raise PermissionError

    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    write_atomically(path, b"new", overwrite=True)
    assert access() == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    write_atomically(path, b"newer", overwrite=True)
    assert access() == (0, os.getegid(), 0o600)


def test_the_content_is_synced_before_the_rename_and_the_folder_after(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.read_bytes())))
    write_atomically(path, b"new", overwrite=True)
    assert synced == [(path.stat().st_ino, b"old"), (path.parent.stat().st_ino, b"new")]
