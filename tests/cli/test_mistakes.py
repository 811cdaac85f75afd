import errno
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile


@pytest.fixture(scope="module")
def earlier_results(evaluate, paper_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    evaluate(f"out_dir={folder / 'out'}")
    shutil.copy(paper_model, folder / "model")
    (folder / "cut").write_bytes(paper_model.read_bytes()[:-100])
    (folder / "notes.txt").write_text("neither audio nor a model")
    (folder / "empty.wav").touch()
    soundfile.write(folder / "seven.wav", np.linspace(0, 0.1, 7), 8000)
    soundfile.write(folder / "silent.wav", np.zeros(8000), 8000)
    soundfile.write(folder / "nan.wav", np.full(8000, np.nan), 8000, "FLOAT")
    return folder


@pytest.fixture
def refused(earlier_results, files_under, tmp_path):
    """Check that a command fails in one line that holds `words`, and changes no file."""
    shutil.copytree(earlier_results, tmp_path, dirs_exist_ok=True)

    def check(command, options, words):
        before = files_under(tmp_path)
        (line,) = command(*shlex.split(options), status=2).err.splitlines()
        assert line.startswith("error: ")
        assert words in line
        assert files_under(tmp_path) == before

    return check


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("bands=sb_9", "bands=sb_9 is unknown: choose from edges, full"),
        ("bands=", "bands"),
        ("recipe=papr", "recipe=papr is unknown"),
        ("task=verfy", "task=verfy is unknown: choose from verify"),
        ("bnads=full", "no option bnads"),
        ("training.state=3", "no option training.state"),
        ("training.states=four", "training.states=four"),
        ("training.states=0", "training.states"),
        ("training=3", "training=3"),
        ("seed=-1", "seed=-1"),
        ("seed=${nothing}", "nothing"),
        ("~seed", "error: seed needs a value"),
        ("bands=edges", "bands.hz"),
        ("bands=edges bands.hz=[0,2000,8000]", "8000 Hz is above the Nyquist"),
        ("bands=edges bands.hz=[0,150,4000]", "0-150 Hz is too narrow"),
        ("bands=edges bands.hz=[]", "bands.hz must list"),
        ("bands=edges bands.hz=[0,2k]", "bands.hz="),
        ("bands=edges bands.hz=[0,2000", "bands.hz=[0,2000"),
        ("bands=msbsa_disjoint +bands.coefficients.5=[1]", "bands.coefficients"),
        ("bands=full,sb_2", "add -m"),
        ("full", "name=value"),
        ("--bands full", "name=value"),
        ("--bands=full", "name=value"),
        ("data.path=nowhere.csv", "nowhere.csv"),
        ("data.path=null", "data.path=FILE"),
        ("data.path=out", "out"),
        ("data.path=notes.txt", "notes.txt"),
        ("data.path=model", "model"),
        ("data.path=~no-such-user/rows.csv", "~no-such-user"),
        ("data=demo", "data=manifest"),
        ("model_path=out", "out is a folder"),
        ("model_path=notes.txt/model", "notes.txt: a file is in the way"),
        ("model_path=" + "x" * 300, "xxx"),
    ],
    ids=lambda value: value[:40],
)
def test_mistaken_training_options(refused, train, options, words):
    refused(train, f"model_path=model overwrite=true {options}", words)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("noise=purple", "noise=purple is unknown: choose from burst"),
        ("noise.path=out", "add noise=files"),
        ("recipe=other", "trained with recipe=paper"),
        ("noise=files", "noise.path"),
        ("noise=files noise.path=nowhere", "nowhere"),
        ("noise=pink snr=loud", "snr=loud"),
        ("noise=pink snr=nan", "snr=nan"),
        ("noise=pink snr=[]", "snr=[]"),
        ("noise=pink snr=0,10", "snr=[0,10]"),
        ("snr=[0,10]", "noise=pink"),
        ("device=gpu", "choose from auto, cpu, cuda"),
        ("scoring.normalisation=znorm", "choose from raw, ucn, dbsw"),
        ("scoring.cohort=0", "scoring.cohort"),
        ("bands=full", "trained with bands=msbsa_2_4"),
        ("model_path=null", "train one first"),
        ("model_path=nowhere", "nowhere: no such model"),
        ("model_path=notes.txt", "notes.txt: not a whole"),
        ("model_path=cut", "cut: not a whole"),
        ("data.path=nowhere.csv", "nowhere.csv"),
        ("out_dir=notes.txt", "notes.txt: a file is in the way"),
    ],
)
def test_mistaken_evaluation_options(refused, evaluate, options, words):
    refused(evaluate, options, words)


BAD_ROWS = [
    ({"path": "nowhere.wav"}, "nowhere.wav"),
    ({"path": "empty.wav"}, "empty.wav"),
    ({"path": "notes.txt"}, "notes.txt"),
    ({"path": "nan.wav"}, "nan.wav"),
    ({"text": ""}, "text"),
    ({"split": "dev"}, "'dev'"),
]


@pytest.mark.parametrize(
    ("cells", "words"),
    [*BAD_ROWS, ({"path": "seven.wav"}, "seven.wav: too short"), ({"path": "silent.wav"}, "silent.wav: it is digital")],
)
def test_bad_enrolment_rows(refused, train, demo_rows, write_manifest, cells, words):
    write_manifest(Path("rows.csv"), [*demo_rows, demo_rows[0] | {"id": "bad"} | cells])
    refused(train, "model_path=model overwrite=true data.path=rows.csv", words)


@pytest.mark.parametrize(("cells", "words"), [*BAD_ROWS, ({"text": "eleven"}, "no word 'eleven'")])
def test_bad_test_rows(refused, evaluate, demo_rows, write_manifest, cells, words):
    write_manifest(Path("rows.csv"), [*demo_rows, demo_rows[-1] | {"id": "bad"} | cells])
    refused(evaluate, "data.path=rows.csv", words)


def test_a_manifest_without_the_rows_needed(refused, train, evaluate, demo_rows, write_manifest):
    for command, split in ((train, "enroll"), (evaluate, "test")):
        write_manifest(Path("rows.csv"), [row for row in demo_rows if row["split"] != split])
        refused(command, "data.path=rows.csv", f"rows.csv: there are no {split} rows")


def test_a_disk_that_fills_while_results_are_written(refused, evaluate, monkeypatch):
    def full(path, *_, **__):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr("sbhmm.evaluation.report.imsave", full)
    refused(evaluate, "noise=pink", "No space left")


def test_a_folder_in_the_way_of_one_result_keeps_the_others_from_changing(refused, evaluate):
    Path("out/eer_against_snr.png").mkdir()
    refused(evaluate, "noise=pink snr=[0,10]", "eer_against_snr.png: a folder is in the way")


@pytest.mark.parametrize(("options", "words"), [("", "train"), ("trian", "trian")])
def test_a_missing_or_mistyped_command(refused, sbhmm, options, words):
    refused(sbhmm, options, words)
