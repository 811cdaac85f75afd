import json
import shutil
from pathlib import Path

import pytest

from sbhmm.models import load_model


def test_the_demo_voices_train_and_evaluate_with_no_paths_given(sbhmm):
    trained, evaluated = sbhmm("train", "recipe=paper"), sbhmm("evaluate")
    (model,), (metrics,) = Path("runs").glob("*/*.safetensors"), Path("runs").glob("*/metrics.json")
    assert f"6 synthetic voices and 10 words: {model}" in trained.out
    assert all(str(words) in evaluated.out for words in (model, metrics.parent, "synthetic"))
    figures = json.loads(metrics.read_text())
    assert figures["synthetic"]
    assert (figures["target_trials"], figures["nontarget_trials"]) == (6 * 30, 6 * 5 * 30)
    assert figures["eer_percent"] < 10
    assert list(Path().iterdir()) == [Path("runs")]


def test_the_likelihood_curves_rise_in_tensorboard(paper_model, board):
    curves = board(paper_model.parent)
    for stage, passes in (("seeds", 8), ("speakers", 6)):
        curve = curves.Scalars(f"{stage}/log_likelihood_per_frame")
        assert [point.step for point in curve] == list(range(passes))
        assert curve[0].value < curve[-2].value <= curve[-1].value + 1e-4


def test_the_same_seed_gives_the_same_bytes(train, paper_model):
    train("model_path=same")
    train("model_path=other", "seed=1")
    assert Path("same").read_bytes() == paper_model.read_bytes()
    assert not load_model("other").bank.means.equal(load_model("same").bank.means)


def test_a_model_is_overwritten_only_when_told(train, files_under, tmp_path):
    Path("model").write_text("earlier")
    assert "overwrite=true" in train("model_path=model", status=2).err
    assert files_under(tmp_path) == {Path("model"): b"earlier"}
    train("model_path=model", "overwrite=true")
    assert load_model("model").description.speakers == ("ada", "dev", "finn")


@pytest.mark.parametrize("test_rows", ["absent", "missing", "unreadable"])
def test_training_needs_no_test_row_and_no_order_of_rows(train, demo_rows, write_manifest, paper_model, test_rows):
    Path("unreadable").write_text("not audio")
    rows = [row | {"path": test_rows} if row["split"] == "test" else row for row in reversed(demo_rows)]
    write_manifest(Path("rows.csv"), [row for row in rows if row["path"] != "absent"])
    train("data.path=rows.csv", "model_path=model")
    assert load_model("model").bank.means.equal(load_model(paper_model).bank.means)


@pytest.mark.parametrize(
    ("options", "name", "sizes"),
    [
        ("bands=full", "full", (12,)),
        ("bands=sb_2", "sb_2", (6, 6)),
        ("bands=sb_3 training.states=1 training.mixtures=1", "sb_3", (4, 4, 4)),
        ("bands=sb_4 features.kind=mfbo", "sb_4", (5, 5, 5, 5)),
        ("bands=ssfcs_4 training.states=6 training.mixtures=5", "ssfcs_4", (3, 3, 3, 3, 9)),
        ("bands=msbsa_disjoint", "msbsa_disjoint", (2, 2, 3, 3, 3, 3, 3, 3, 3, 4)),
        ("bands=edges bands.hz=[0,2000,8000] features.rate=16000", "edges", (7, 5)),
    ],
)
def test_every_band_system_tells_the_voices_apart(train, evaluate, options, name, sizes):
    train("model_path=model", *options.split())
    evaluate("model_path=model")
    figures = json.loads(Path("out/metrics.json").read_text(encoding="utf-8"))
    assert (figures["bands"], load_model("model").description.features.stream_sizes) == (name, sizes)
    assert figures["eer_percent"] < 20


@pytest.mark.parametrize(
    ("options", "patterns"),
    [
        ([], ["runs/*-full-*/model.safetensors", "runs/*-sb_2-*/model.safetensors"]),
        (["model_path=Zoë (1).model"], ["Zoë (1)-0.model", "Zoë (1)-1.model"]),
        (["model_path=${hydra:runtime.choices.bands}.model"], ["full.model", "sb_2.model"]),
    ],
)
def test_each_job_of_a_sweep_keeps_its_own_model(train, options, patterns):
    train("bands=full,sb_2", "-m", *options)
    found = [load_model(path).description.origin.bands for pattern in patterns for path in Path().glob(pattern)]
    assert found == ["full", "sb_2"]


def test_a_relative_corpus_is_found_again_from_another_folder(train, sbhmm, manifest, monkeypatch):
    shutil.copytree(manifest.parent, "Zoë/take (1)")
    train("data.path=Zoë/take (1)/manifest.csv", "model_path=elsewhere/model")
    monkeypatch.chdir("elsewhere")
    sbhmm("evaluate", "model_path=model", "out_dir=.")
    assert len(Path("scores.txt").read_text().splitlines()) == 16 * 3
