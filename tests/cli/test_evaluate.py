import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from sbhmm.metrics import DetectionCurve

ENROLLED = ("ada", "dev", "finn")


def read_pairs(path):
    lines = [line.split(" ") for line in Path(path).read_text(encoding="utf-8").splitlines()]
    pairs = {(speaker, utterance): value for speaker, utterance, value in lines}
    assert len(pairs) == len(lines)
    return pairs


def read_scores(folder="out"):
    return {pair: float(score) for pair, score in read_pairs(Path(folder, "scores.txt")).items()}


def read_metrics(folder="out"):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def clean(evaluate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    evaluate(f"out_dir={folder}")
    return read_scores(folder)


@pytest.fixture
def tests(demo_rows):
    return [row for row in demo_rows if row["split"] == "test"]


@pytest.fixture
def evaluate_rows(evaluate, write_manifest):
    return lambda rows: evaluate("data=manifest", f"data.path={write_manifest(Path('rows.csv'), rows)}")


def test_files_table_and_tensorboard_agree(evaluate, tests, board):
    shown = evaluate("noise=white", "snr=5").out
    scores, labels, metrics, records = read_scores(), read_pairs("out/trials.txt"), read_metrics(), board(Path("out"))
    assert list(scores) == list(labels)
    assert labels == {
        (speaker, row["id"]): "target" if speaker == row["speaker"] else "nontarget"
        for row in tests
        for speaker in ENROLLED
    }
    for prefix, impostors in (("", "enrolled impostors"), ("stranger_", "strangers")):
        own = [pair for pair in labels if labels[pair] == "target" or pair[1].startswith("yuri") == bool(prefix)]
        curve = DetectionCurve.from_scores([scores[pair] for pair in own], [labels[pair] == "target" for pair in own])
        assert metrics[f"{prefix}eer_percent"] == pytest.approx(100 * curve.eer)
        assert metrics[f"{prefix}nontarget_trials"] == curve.nontargets
        assert records.Scalars(f"eer_percent/{impostors}")[0].value == pytest.approx(100 * curve.eer)
        assert f"{100 * curve.eer:.2f}" in shown
    assert records.Tags()["images"] == ["det"]
    assert imread("out/det.png").std() > 0
    assert {path.name for path in Path("out").glob("*.*")} == {"det.png", "metrics.json", "scores.txt", "trials.txt"}


def test_the_true_speaker_scores_highest(clean, tests):
    for row in tests:
        assert row["speaker"] in ("yuri", max(ENROLLED, key=lambda speaker: clean[speaker, row["id"]]))


def test_ucn_is_the_raw_score_less_the_competitors_mean(evaluate, clean):
    evaluate("scoring.normalisation=raw")
    raw = read_scores()
    for (speaker, utterance), score in clean.items():
        competitors = [raw[other, utterance] for other in ENROLLED if other != speaker]
        assert score == pytest.approx(raw[speaker, utterance] - np.mean(competitors), abs=1e-4)


def test_scores_depend_on_neither_the_other_rows_nor_the_speaker_column(evaluate_rows, tests, clean):
    evaluate_rows([row | {"speaker": "nobody"} for row in tests[::-3]])
    expected = {(speaker, row["id"]): clean[speaker, row["id"]] for row in tests[::-3] for speaker in ENROLLED}
    assert read_scores() == pytest.approx(expected, abs=1e-4)
    assert read_metrics()["eer_percent"] is None


def test_an_snr_list_gives_each_snrs_own_results_and_a_curve(evaluate, board):
    evaluate("noise=pink", "snr=[20,-5]")
    assert read_metrics()["snr_db"] == [-5, 20]
    assert read_metrics()["eer_percent"] == [read_metrics(f"out/snr_{snr}")["eer_percent"] for snr in (-5, 20)]
    assert [point.step for point in board(Path("out")).Scalars("eer_percent/strangers")] == [-5, 20]
    assert imread("out/eer_against_snr.png").std() > 0
    listed = read_scores("out/snr_20")
    assert listed != read_scores("out/snr_-5")

    Path("out/notes.txt").write_text("mine")
    evaluate("noise=pink", "snr=20")
    assert read_scores() == listed
    assert not list(Path("out").glob("*snr*"))
    assert len(list(Path("out/tensorboard").iterdir())) == 1
    assert Path("out/notes.txt").read_text() == "mine"


def test_an_snr_list_leaves_none_of_a_single_runs_results(evaluate):
    evaluate()
    evaluate("noise=pink", "snr=[0,10]")
    assert not list(Path("out").glob("*.txt"))


@pytest.mark.parametrize(
    ("option", "folders"), [("out_dir=out", ["out/0", "out/1"]), ("out_dir=seed ${seed}", ["seed 3", "seed 4"])]
)
def test_each_job_of_a_sweep_keeps_its_own_results(evaluate, option, folders):
    evaluate("-m", "noise=pink", "seed=3,4", option)
    assert [read_metrics(folder)["seed"] for folder in folders] == [3, 4]
    assert read_scores(folders[0]) != read_scores(folders[1])


def test_the_newest_model_is_taken_and_named(sbhmm, paper_model):
    for name, written in (("a", 2000), ("b", 3000), ("c", 1000)):
        Path("runs", name).mkdir(parents=True)
        os.utime(shutil.copy(paper_model, Path("runs", name)), (written, written))
    assert str(Path("runs/b/model.safetensors")) in sbhmm("evaluate", "out_dir=out").out
    assert Path(read_metrics()["model"]).samefile("runs/b/model.safetensors")


@pytest.mark.parametrize("name", ["Zoë/take (1)", "a,b=[c]{d}", 'it\'s "so"', "${x}", "back\\", "007", "~draft", "???"])
def test_paths_work_as_typed(evaluate, paper_model, clean, name):
    Path(name).mkdir(parents=True)
    evaluate(f"model_path={shutil.copy(paper_model, name)}", f"out_dir={name}")
    assert read_scores(name) == clean


def test_a_tilde_is_the_home_folder(evaluate, clean, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    evaluate("out_dir=~/out")
    assert read_scores("home/out") == clean


def test_the_training_options_may_be_repeated(evaluate, clean):
    evaluate("task=verify", "recipe=paper", "bands=msbsa_2_4")
    assert read_scores() == clean


def test_an_id_with_spaces_stays_in_one_column(evaluate_rows, tests):
    evaluate_rows([tests[0] | {"id": "Zoë take 100%"}])
    assert list(read_scores()) == [(speaker, "Zoë%20take%20100%25") for speaker in ENROLLED]


def test_training_audio_under_another_name_is_no_trial(evaluate_rows, demo_rows, tests, clean):
    original = demo_rows[0]
    soundfile.write("copy.flac", *soundfile.read(original["path"], dtype="int16"))
    shown = evaluate_rows([*tests, original | {"id": "copy", "path": "copy.flac", "split": "test"}]).out
    assert any("copy.flac" in line and str(original["path"]) in line for line in shown.splitlines())
    assert read_scores() == clean
    assert list(read_metrics()["duplicates"]) == ["copy"]


def test_clips_with_too_little_speech_are_named_and_get_the_lowest_finite_score(evaluate_rows, tests, clean):
    noise = np.random.default_rng(0).normal(0, 0.1, 560)
    clips = {"seven": (noise[:7], "too short"), "brief": (noise, "too short"), "quiet": (np.zeros(8000), "silence")}
    for name, (samples, _) in clips.items():
        soundfile.write(f"{name}.wav", samples, 8000)
    shown = evaluate_rows([*tests, *(tests[0] | {"id": name, "path": f"{name}.wav"} for name in clips)]).out
    scores = read_scores()
    assert {pair: scores[pair] for pair in clean} == pytest.approx(clean, abs=1e-4)
    for name, (_, cause) in clips.items():
        assert any(f"{name}.wav" in line and cause in line for line in shown.splitlines())
        assert all(np.float32(scores[speaker, name]) == np.finfo(np.float32).min for speaker in ENROLLED)
    assert set(read_metrics()["unscorable"]) == set(clips)
