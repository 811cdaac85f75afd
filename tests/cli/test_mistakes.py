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
    (folder / "one.dict").write_text("ONE  W AH1 N")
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
        ("task=verfy", "task=verfy is unknown: choose from identify, verify"),
        ("bnads=full", "no option bnads"),
        ("training.state=3", "no option training.state"),
        ("training.states=four", "training.states=four"),
        ("training.states=0", "training.states"),
        ("training=3", "training=3"),
        ("seed=-1", "seed must be from 0"),
        ("seed=${nothing}", "nothing"),
        ("~overwrite", "error: overwrite needs a value"),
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
        ("topology=3S3m", "topology=3S3m is unknown"),
        ("lexicon=one.dict", "one.dict: has no pronunciation for 'six'"),
        ("lexicon=nowhere.dict", "nowhere.dict"),
        ("lexicon=model", "model: a lexicon must be UTF-8"),
        ("features.kind=lpcc", "not defined for LP features"),
        ("features.kind=mfbo", "features.kind=mfcc"),
        ("training.collective=false", "can't go with bands=msbsa_2_4"),
        ("scoring.merge=syllable", "scoring.merge=syllable is unknown"),
        ("scoring.band_weights=[1,2]", "each of the 10 streams"),
        ("scoring.cohort_alignment=snr", "needs scoring.normalisation=dbsw"),
        ("bands=search", "use task=identify recipe=paper"),
        ("task=identify bands=ssfcs_4", "not defined for LP features"),
        ("task=identify bands=edges bands.hz=[0,100,8000]", "0-100 Hz is too narrow"),
        ("task=identify bands=edges bands.hz=[0,7100,8000] scoring.weighting=snr", "too narrow for SNR weights"),
        ("task=identify scoring.merge=word", "scoring.merge=word can't go with task=identify"),
        ("task=identify scoring.weighting=linear", "can't go with task=identify"),
        ("task=identify scoring.normalisation=ucn", "can't go with task=identify"),
        ("task=identify recipe=paper bands=search training.collective=true", "trained and decoded apart"),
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
        ("scoring.merge=0", "scoring.merge"),
        ("scoring.merge=phoneme", "needs phone models"),
        ("scoring.weighting=linear", "needs the bands' error rates"),
        ("scoring.band_weights=[1]", "each of the 10 streams"),
        ("task=identify", "trained with task=verify"),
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


@pytest.mark.parametrize(
    ("options", "cells", "words"),
    [
        ("scoring.merge=phoneme", {"text": "eleven"}, "give lexicon=FILE"),
        ("task=identify", {"text": "eleven"}, "no pronunciation for 'eleven'"),
        ("task=identify", {"text": ""}, "no text to learn phones from"),
        ("task=identify bands=search", {"speaker": "ada"}, "needs two speakers"),
        ("scoring.weighting=linear", {"speaker": "ada"}, "two speakers must each enrol a word twice"),
    ],
)
def test_a_corpus_that_does_not_suit_the_method(train, demo_rows, write_manifest, options, cells, words):
    write_manifest(Path("rows.csv"), [row | cells for row in demo_rows])
    (line,) = train("model_path=model", "data.path=rows.csv", *options.split(), status=2).err.splitlines()
    assert words in line
    assert not Path("model").exists()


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
