"""The installed command as real processes: racing, killed, and refused by the file system."""

import os
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

import sbhmm

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and limits are POSIX's")

COMMAND = Path(sysconfig.get_path("scripts"), "sbhmm")


@pytest.fixture
def model(enrolled_model):
    return Path(shutil.copy(enrolled_model, "voices.sbhmm"))


@pytest.fixture
def enrolment(model, take):
    takes = [take("zeke", "one", number) for number in (10, 11, 12)]
    return lambda name: [COMMAND, "enroll", model, name, "--text", "one", *takes]


def test_every_one_of_several_enrolments_at_once_is_kept_and_verify_works_meanwhile(model, enrolment, take):
    running = [subprocess.Popen(enrolment(name)) for name in "abc"]
    running.append(subprocess.Popen([COMMAND, "verify", model, "xena", "--text", "one", take("xena", "one")]))
    assert [process.wait() for process in running] == [0] * 4
    assert sorted(sbhmm.load(model).speakers) == ["a", "b", "c", "xena"]


def test_a_kill_while_saving_leaves_a_whole_model_and_no_lock(model, enrolment):
    with subprocess.Popen(enrolment("killed")) as process:
        while not Path(f".{model}.lock").exists() and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert "xena" in sbhmm.load(model).speakers
    subprocess.run(enrolment("next"), check=True, timeout=300)
    assert {"xena", "next"} <= sbhmm.load(model).speakers.keys()


def test_a_full_disk_is_an_error_that_changes_nothing(model, enrolment, enrolled_model):
    limited = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *enrolment("zeke")]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert str(model) in done.stderr
    assert model.read_bytes() == enrolled_model.read_bytes()
