"""What only a new process shows: imports, the scripts, and an installed wheel."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd, status=0, **variables):
    environment = os.environ | {"PYTHONPATH": ROOT, "PYTHONUTF8": "1"} | variables
    environment = {name: str(value) for name, value in environment.items()}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    return done


def imports_of(*arguments, cwd):
    done = python("-X", "importtime", *arguments, cwd=cwd)
    return done.stdout, {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_pyproject_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("sbhmm/**/*.py")}
    assert set(listed) == found | {"sbhmm.conf"}


def test_importing_the_package_loads_no_framework(tmp_path):
    _, imported = imports_of("-c", "import sbhmm", cwd=tmp_path)
    assert imported & {"sbhmm", "hydra", "lightning", "matplotlib"} == {"sbhmm"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-c", "from sbhmm.cli.main import main; main()"], "evaluate"),
        ([ROOT / "train.py"], "msbsa_2_4"),
        ([ROOT / "evaluate.py"], "pink"),
    ],
    ids=["sbhmm", "train.py", "evaluate.py"],
)
def test_help_does_not_wait_for_torch(tmp_path, arguments, words):
    shown, imported = imports_of(*arguments, "--help", cwd=tmp_path)
    assert words in shown
    assert imported & {"sbhmm", "torch", "numba", "lightning", "matplotlib"} == {"sbhmm"}
    assert not list(tmp_path.iterdir())


def test_the_scripts_train_and_then_evaluate_without_lightning(tmp_path, manifest, paper_model):
    trained = python(ROOT / "train.py", "recipe=paper", "data=manifest", f"data.path={manifest}", cwd=tmp_path)
    (model,) = tmp_path.glob("runs/*/model.safetensors")
    assert not trained.stderr
    assert model.read_bytes() == paper_model.read_bytes()
    shown, imported = imports_of(ROOT / "evaluate.py", "noise=pink", "snr=10", cwd=tmp_path)
    assert "pink, 10 dB" in shown
    assert imported & {"torch", "lightning"} == {"torch"}


def test_a_script_reports_a_mistake_in_one_line(tmp_path):
    (line,) = python(ROOT / "train.py", "recipe=paper", "bands=sb_9", cwd=tmp_path, status=2).stderr.splitlines()
    assert "bands=sb_9" in line


@pytest.fixture
def installed(tmp_path):
    """The folder that a wheel of this tree is installed in."""
    source, target = tmp_path / "source", tmp_path / "installed"
    for folder in ("sbhmm", "conf"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", target, wheel, cwd=tmp_path)
    return target


def test_a_wheel_works_from_another_folder_with_nowhere_to_cache_kernels(tmp_path, installed, manifest):
    shipped, configs = installed / "sbhmm" / "conf", ROOT / "conf"
    assert all((shipped / path.relative_to(configs)).is_file() for path in configs.rglob("*.yaml"))
    # Permissions don't stop root, but a file where a folder should be stops everybody.
    for package in list(installed.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    blocked, folder = tmp_path / "blocked", tmp_path / "elsewhere"
    blocked.touch()
    folder.mkdir()
    variables = {"PYTHONPATH": installed} | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    found = python("-c", "import sbhmm.conf; print(sbhmm.conf.__path__[0])", cwd=folder, **variables).stdout
    assert shipped.samefile(found.strip())

    command = installed / "bin" / "sbhmm"
    python(command, "train", "recipe=paper", "data=manifest", f"data.path={manifest}", cwd=folder, **variables)
    python(command, "evaluate", "out_dir=out", cwd=folder, **variables)
    assert json.loads((folder / "out" / "metrics.json").read_text(encoding="utf-8"))["eer_percent"] < 20
    assert not list(tmp_path.rglob("*.nbi"))
