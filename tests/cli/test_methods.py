"""Each method of both papers, from the command line to its results."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from sbhmm.models import load_model

QUICK = "training.seed_kmeans=2 training.seed_baum_welch=0 training.kmeans=1 training.baum_welch=1"


def metrics(folder="out"):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


def scores():
    return Path("out/scores.txt").read_text(encoding="utf-8")


@pytest.fixture
def run(train, evaluate):
    """Train and evaluate, and return the model."""

    def run(options):
        train("model_path=model", "overwrite=true", *options.split())
        evaluate("model_path=model")
        return load_model("model")

    return run


@pytest.fixture
def strings(demo_rows):
    """Rows that join each speaker's takes of the words, take by take."""

    def join(text, split):
        paths = {row["id"]: row["path"] for row in demo_rows}
        for row in demo_rows:
            if (row["text"], row["split"]) == ("one", split):
                parts = [soundfile.read(paths[row["id"].replace("one", word)]) for word in text.split()]
                name = row["id"].replace("one", text.replace(" ", "-"))
                soundfile.write(f"{name}.wav", np.concatenate([samples for samples, _ in parts]), parts[0][1])
                yield row | {"id": name, "path": f"{name}.wav", "text": text}

    return join


@pytest.mark.parametrize("options", ["", "scoring.merge=word scoring.normalisation=dbsw scoring.must_finish=true"])
def test_single_digits_verify_a_string_never_heard(evaluate, strings, write_manifest, options):
    rows, means = list(strings("six one one", "test")), []
    write_manifest(Path("rows.csv"), rows)
    evaluate("data.path=rows.csv", *options.split())
    assert (metrics()["target_trials"], metrics()["eer_percent"]) == (6, 0)
    for text in ("six one one", "one six six"):
        write_manifest(Path("rows.csv"), [row | {"text": text} for row in rows])
        evaluate("data.path=rows.csv", *options.split(), "scoring.normalisation=raw")
        trials = [line.split() for line in scores().splitlines()]
        means.append(np.array([float(score) for speaker, name, score in trials if name.startswith(speaker)]))
    assert (means[0] > means[1]).all()


def test_continuous_speech_trains_the_words_in_it(run, strings, demo_rows, write_manifest):
    rows = [row for words in permutations(["one", "six"]) for row in strings(" ".join(words), "enroll")]
    write_manifest(Path("rows.csv"), rows + [row for row in demo_rows if row["split"] == "test"])
    assert run("data.path=rows.csv scoring.weighting=linear").description.units == ("one", "six")
    assert metrics()["eer_percent"] < 15


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("topology=2S4m", (2, 4, 1)),
        ("topology=4S2m", (4, 2, 1)),
        ("topology=2S6m", (2, 6, 1)),
        ("topology=8S1m", (8, 1, 1)),
        ("bands=sb_4 features.kind=mfbo training.covariance=full training.collective=false", (4, 2, 4)),
        ("bands=sb_2 features.kind=lpcc", (4, 2, 1)),
    ],
)
def test_each_kind_of_model_tells_the_voices_apart(run, options, shape):
    bank = run(f"{QUICK} {options}").bank
    assert (*bank.state_counts.unique().tolist(), bank.means.shape[1], bank.stay_logits.shape[1]) == shape
    assert (bank.couplings is not None and bool(bank.couplings.any())) == ("full" in options)
    assert metrics()["eer_percent"] < 15


def test_a_priori_weights_find_the_band_that_says_nothing_of_the_speaker(run, evaluate, demo_rows, write_manifest):
    rng = np.random.default_rng(0)
    for row in demo_rows:
        samples, rate = soundfile.read(row["path"])
        spectrum, noise = np.fft.rfft(samples), np.fft.rfft(rng.normal(0, samples.std(), len(samples)))
        mixed = np.where(np.fft.rfftfreq(len(samples), 1 / rate) < 1500, spectrum, noise)
        soundfile.write(row["path"].name, np.fft.irfft(mixed), rate, "FLOAT")
    write_manifest(Path("rows.csv"), [row | {"path": row["path"].name} for row in demo_rows])
    model = run(f"{QUICK} data.path=rows.csv bands=edges bands.hz=[0,1500,4000] scoring.weighting=nonlinear")
    assert all(low + 0.15 < high for low, high in model.description.band_errors)
    results = {scores()}
    for weighting in ("linear", "equal"):
        evaluate("model_path=model", f"scoring.weighting={weighting}")
        results.add(scores())
    assert len(results) == 3


def test_phoneme_merging_with_the_digits_or_a_lexicon_that_the_model_keeps(run, evaluate, demo_rows, write_manifest):
    run(f"{QUICK} scoring.merge=phoneme")
    built_in = scores()
    assert metrics()["eer_percent"] < 15
    evaluate("model_path=model", "scoring.merge=frame")
    assert scores() != built_in
    write_manifest(
        Path("rows.csv"), [row | {"text": {"one": "Uno", "six": "última"}[row["text"]]} for row in demo_rows]
    )
    Path("Zoë(1).dict").write_text("UNO  W AH1 N\nÚLTIMA  S IH1 K S\nOTRA  O T R A\n", encoding="utf-8")
    run(f"{QUICK} data.path=rows.csv lexicon=Zoë(1).dict")
    Path("Zoë(1).dict").unlink()
    evaluate("model_path=model", "scoring.merge=phoneme")
    assert metrics()["eer_percent"] < 15


@pytest.fixture(scope="module")
def identifier(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("identifier") / "model"
    train("task=identify", f"model_path={path}")
    return f"model_path={path}"


def test_identification_scores_strangers_but_counts_only_the_enrolled(evaluate, identifier, board):
    shown = evaluate(identifier, "noise=white", "snr=15").out
    trials = [line.split() for line in scores().splitlines()]
    ranks = [
        sum(float(other) >= float(score) for _, same, other in trials if same == name)
        for speaker, name, score in trials
        if name.startswith(speaker)
    ]
    assert (len(trials), len(ranks), metrics()["utterances"]) == (16 * 3, 12, 12)
    expected = {str(top): 100 * np.mean(np.array(ranks) <= top) for top in (1, 2, 3, 5, 10)}
    assert metrics()["top_k_percent"] == pytest.approx(expected)
    assert metrics()["accuracy_percent"] == pytest.approx(expected["1"])
    assert f"{expected['1']:.2f}" in shown
    assert imread("out/confusion.png").std() > 0
    assert board(Path("out")).Tags()["images"] == ["confusion"]


def test_identification_against_snr(evaluate, identifier):
    evaluate(identifier, "noise=white", "snr=[80,-20]")
    assert metrics()["snr_db"] == [-20, 80]
    assert metrics("out/snr_-20")["accuracy_percent"] < 70
    assert metrics("out/snr_80")["accuracy_percent"] == 100
    assert [path.name for path in Path("out").glob("*.png")] == ["accuracy_against_snr.png"]


def test_identification_never_reads_a_tests_text(evaluate, identifier, demo_rows, write_manifest):
    evaluate(identifier)
    expected = scores()
    write_manifest(Path("rows.csv"), [row | {"text": "eleven" * (n % 2)} for n, row in enumerate(demo_rows)])
    evaluate(identifier, "data.path=rows.csv")
    assert scores() == expected


def test_identifying_only_strangers_gives_scores_and_no_accuracy(evaluate, identifier, demo_rows, write_manifest):
    write_manifest(Path("rows.csv"), [row for row in demo_rows if row["speaker"] == "yuri"])
    assert "No figures" in evaluate(identifier, "data.path=rows.csv").out
    assert (metrics()["accuracy_percent"], len(scores().splitlines())) == (None, 4 * 3)


def test_a_speaker_may_enrol_for_identification_with_no_text(run, demo_rows, write_manifest):
    write_manifest(Path("rows.csv"), [row | {"text": ""} if row["speaker"] == "dev" else row for row in demo_rows])
    assert run(f"{QUICK} task=identify data.path=rows.csv").description.units == ("a", "i", "non-vowel")
    assert metrics()["accuracy_percent"] > 90


def test_the_search_for_bands_gives_the_model_that_its_choice_would(run):
    found = run(f"{QUICK} task=identify bands=search bands.hz=[0,1000,4000,8000] bands.search=2").description
    expected, edges = scores(), [0, *(stream.high_hz for stream in found.features.streams)]
    assert edges in ([0, 8000], [0, 1000, 8000], [0, 4000, 8000])
    assert sum(found.scoring.band_weights) == pytest.approx(1)
    assert metrics()["accuracy_percent"] > 90
    choice = f"bands.hz={edges}", f"scoring.band_weights={list(found.scoring.band_weights)}"
    run(f"{QUICK} task=identify bands=edges " + " ".join(each.replace(" ", "") for each in choice))
    assert scores() == expected
