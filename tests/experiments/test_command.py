import json
import warnings
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sbhmm.experiments import EXPERIMENTS, report

OUT = Path("out")
FEW_PASSES = ("training.seed_kmeans=1", "training.seed_baum_welch=0", "training.kmeans=1", "training.baum_welch=0")


def files_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def everything(experiment, noises, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    quick = [f"{task}.{option}" for task in ("verify", "identify") for option in FEW_PASSES]
    shown = experiment("experiment=all", f"noise.path={noises}", f"out_dir={folder}", "burst_snrs=[0,10]", *quick).out
    assert "Skipped" not in shown
    return folder


@pytest.fixture
def in_mandarin(demo_rows, write_manifest):
    words = {"one": "复旦", "six": "=饭店"}
    return write_manifest(Path("mandarin.csv"), [row | {"text": words[row["text"]]} for row in demo_rows])


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_writes_a_table_a_figure_and_curves(everything, read_csv, name):
    rows = read_csv(everything / f"{name}.csv")
    assert all(abs(float(row["estimate"])) <= 100 for row in rows)
    assert (everything / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (everything / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    board = EventAccumulator(str(everything / "tensorboard" / name)).Reload()
    assert sum(len(board.Scalars(tag)) for tag in board.Tags()["scalars"]) == len(rows) > 0


def test_strangers_are_apart_and_three_voices_decide_nothing(everything, read_csv):
    claims = read_csv(everything / "burst_mfcc_claims.csv")
    assert {row["quantity"] for row in claims} == {"EER, enrolled impostors (%)", "EER, strangers (%)"}
    assert {(row["low"], row["verdict"]) for row in claims} == {("", "undecided")}


def test_a_files_name_stays_text(everything, read_csv):
    assert {row["x"] for row in read_csv(everything / "real_noise.csv")} == {"'=1+1", "_$hum^$"}


def test_words_in_any_script_stay_text_and_draw_without_warnings(experiment, in_mandarin, read_csv):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        experiment("experiment=merge_intervals", f"data.path={in_mandarin}")
    assert {"复旦", "'=饭店"} <= {row["x"].split()[0] for row in read_csv(OUT / "merge_intervals.csv")}


def test_error_rates_are_those_of_the_commands_with_the_same_changes(sbhmm, experiment, manifest, read_csv):
    experiment("experiment=topologies", "seed=3", "verify.features.order=8")
    system = "bands=sb_4", "training.collective=false", "training.baum_welch=0", "scoring.normalisation=raw"
    corpus = "data=manifest", f"data.path={manifest}"
    sbhmm("train", "recipe=paper", *corpus, *system, "topology=2S6m", "seed=3", "features.order=8")
    sbhmm("evaluate", "out_dir=evaluated")
    metrics = json.loads(Path("evaluated/metrics.json").read_text(encoding="utf-8"))
    rows = [row for row in read_csv(OUT / "topologies.csv") if (row["series"], row["x"]) == ("4 bands", "2S6m")]
    expected = metrics["eer_percent"], metrics["stranger_eer_percent"]
    assert [float(row["estimate"]) for row in rows] == pytest.approx(expected, abs=1e-3)


def test_by_default_the_voices_are_synthetic_and_say_so(sbhmm, read_csv):
    assert "Synthetic voices" in sbhmm("evaluate", "experiment=[band_layout]", "recipe=paper").out
    (table,) = Path("runs").glob("*/band_layout.csv")
    assert {row["corpus"] for row in read_csv(table)} == {"synthetic voices"}
    tags = EventAccumulator(str(table.parent / "tensorboard" / "band_layout")).Reload().Tags()["scalars"]
    assert all(tag.startswith("synthetic voices") for tag in tags)


def test_all_runs_what_the_data_allows(experiment, demo_rows, write_manifest):
    untranscribed = write_manifest(Path("bare.csv"), [row | {"text": ""} for row in demo_rows])
    shown = experiment("experiment=all", f"data.path={untranscribed}").out
    assert {path.stem for path in OUT.glob("*.png")} == {"band_layout", "narrow_band_spectra", "broad_band_spectra"}
    assert shown.count("Skipped") == len(EXPERIMENTS) - 3
    assert "Skipped real_noise_spectra: real noises need noise.path=DIR" in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["experiment=figure_99"], "figure_99 is unknown: choose from all, band_layout, topologies"),
        (["experiment=[]"], "experiment=[] is not valid"),
        (["experiment=[topologies,real_noise]"], "experiment=real_noise: real noises need noise.path=DIR"),
        (["experiment=all", "noise.path=nowhere"], "nowhere: no such folder"),
        (["experiment=real_noise", "noise.path=."], "holds no audio files"),
        (["experiment=all", "lexicon=nothing.dic"], "nothing.dic: No such file"),
        (["experiment=[topologies,merge_levels]", "data.path=mandarin.csv"], "no pronunciation for '=饭店', '复旦'"),
        (["experiment=two_bands", "identify.features.rate=8000"], "above the Nyquist frequency"),
        (["experiment=all", "verify.training.colour=red"], "no option verify.training.colour"),
        (["experiment=all", "verify.task=identify"], "no option verify.task"),
        (["experiment=all", "verify.training.states=0"], "training.states must be from 1"),
        (["experiment=all", "training.states=2"], "no option training.states"),
        (["experiment=all", "recipe=other"], "recipe=other is unknown: choose from paper"),
    ],
)
@pytest.mark.usefixtures("in_mandarin")
def test_a_mistake_is_named_in_one_line_before_any_work(experiment, options, words):
    outcome = experiment(*options, status=2)
    (line,) = outcome.err.splitlines()
    assert words in line
    assert not outcome.out
    assert not OUT.exists()


def test_a_failure_leaves_earlier_results_and_a_rerun_replaces_them(experiment, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    experiment("experiment=band_layout")
    before = files_under(OUT)
    with monkeypatch.context() as patch:
        patch.setattr(report, "save_pdf", full_disk)
        experiment("experiment=band_layout", "verify.features.rate=16000", status=2)
    assert files_under(OUT) == before
    experiment("experiment=band_layout", "verify.features.rate=16000")
    assert len(files_under(OUT)) == len(before)
    assert (OUT / "band_layout.csv").read_bytes() != before[OUT / "band_layout.csv"]
