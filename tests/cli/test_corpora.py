import shlex
import shutil
from pathlib import Path

import pytest

from sbhmm.cli.corpora import Corpus
from sbhmm.errors import InputError
from tests.cli.test_evaluate import read_scores

NAMES = {"ada": "Zoë Li", "dev": "复旦 100%", "finn": "007"}


@pytest.fixture(scope="module")
def full(evaluate, tmp_path_factory):
    """The results for the manifest, with no trial list."""
    folder = tmp_path_factory.mktemp("full")
    evaluate(f"out_dir={folder}")
    return folder


@pytest.fixture
def rows(demo_rows):
    return [row for row in demo_rows if row["speaker"] in NAMES]


def test_a_folder_scores_as_its_manifest_does_and_its_trials_are_read_back(train, evaluate, rows, full):
    ids = {}
    for row in rows:
        take = Path(NAMES[row["speaker"]], {"one": "1", "six": "Six!"}[row["text"]], f"take {5 * int(row['id'][-1])}")
        ("voices" / take).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(row["path"], f"voices/{take}.wav")
        ids[row["id"]] = take.as_posix()
    train("data=folder", "data.path=voices", "data.enroll_takes=3", "model_path=model")
    evaluate("model_path=model")
    expected = {
        tuple(name.replace("%", "%25").replace(" ", "%20") for name in (NAMES[speaker], ids[take])): score
        for (speaker, take), score in read_scores(full).items()
        if take in ids
    }
    assert read_scores() == pytest.approx(expected, abs=0.02)
    evaluate("model_path=model", "trials=out/trials.txt", "out_dir=again")
    assert Path("again/scores.txt").read_bytes() == Path("out/scores.txt").read_bytes()


def test_a_model_never_passes_on_leave_to_run_commands(train, evaluate, rows, full):
    Path("kaldi").mkdir()
    commands = [row | {"path": f"touch ran; cat {shlex.quote(str(row['path']))} |"} for row in rows]
    for name, column in {"wav.scp": "path", "utt2spk": "speaker", "text": "text"}.items():
        Path("kaldi", name).write_text("".join(f"{row['id']} {row[column]}\n" for row in commands), encoding="utf-8")
    options = "data=kaldi", "data.path=kaldi", "data.enroll_takes=3", "model_path=model"
    assert "data.run_commands=true" in train(*options, status=2).err
    assert not Path("ran").exists()
    train(*options, "data.run_commands=true")
    Path("ran").unlink()
    for again in ((), ("data.run_commands=null",), options[:2]):
        assert "data.run_commands=true" in evaluate("model_path=model", *again, status=2).err
    assert not Path("ran").exists()
    evaluate("model_path=model", "data.run_commands=true")
    expected = {pair: score for pair, score in read_scores(full).items() if not pair[1].startswith("yuri")}
    assert read_scores() == pytest.approx(expected, abs=1e-4)


def test_only_listed_trials_are_decoded_scored_and_written_in_order(evaluate, demo_rows, write_manifest, full):
    Path("junk.wav").write_text("not audio")
    write_manifest(Path("rows.csv"), [*demo_rows, demo_rows[-1] | {"id": "junk", "path": "junk.wav"}])
    listed = [("finn", "yuri-six-5"), ("dev", "ada-one-6"), ("ada", "yuri-six-5"), ("ada", "ada-one-6")]
    Path("Zoë (1)").write_text("".join(f"{speaker} {take}\n" for speaker, take in listed))
    evaluate("data.path=rows.csv", "trials=Zoë (1)")
    assert list(read_scores()) == listed
    assert read_scores() == pytest.approx({pair: read_scores(full)[pair] for pair in listed}, abs=1e-4)
    assert Path("out/trials.txt").read_text().split()[2::3] == ["nontarget"] * 3 + ["target"]


def test_a_list_in_out_dir_is_never_lost(evaluate):
    Path("out").mkdir()
    for name in ("trials.txt", "scores.txt"):
        Path("out", name).write_text("ada\tada-one-6")
    assert "would take this file's place" in evaluate("trials=out/scores.txt", status=2).err
    for options in (["noise=pink", "snr=[0,10]"], []):
        evaluate("trials=out/trials.txt", *options)
        assert Path("out/trials.txt").read_text() == "ada\tada-one-6"
    assert list(read_scores()) == [("ada", "ada-one-6")]


def test_a_listed_trial_of_a_phrase_that_the_speaker_lacks_is_named(train, evaluate, demo_rows, write_manifest):
    write_manifest(Path("rows.csv"), [row for row in demo_rows if not row["id"].startswith("dev-one")])
    train("data.path=rows.csv", "model_path=model")
    Path("list").write_text("dev ada-one-6\nada ada-one-6")
    assert "ada-one-6: dev has not enrolled 'one'" in evaluate("model_path=model", "trials=list").out
    assert list(read_scores()) == [("ada", "ada-one-6")]


def test_every_unreadable_take_has_a_line(train, demo_rows, write_manifest):
    bad = [demo_rows[0] | {"id": f"bad{number}", "path": f"bad{number}.wav"} for number in range(5)]
    for row in bad:
        Path(row["path"]).touch()
    write_manifest(Path("rows.csv"), [*demo_rows, *bad])
    for options in ((), ("features.follow_audio=true",)):
        assert train("data.path=rows.csv", *options, status=2).err.splitlines() == [
            "error: 5 things to fix:",
            *(f"  {Path(row['path']).absolute()}: the file is empty" for row in bad),
        ]


def test_which_split_a_folder_gets():
    for name in ("a", "b"):
        Path(name, "ann").mkdir(parents=True)
        for take in range(3):
            Path(name, "ann", f"{take}.wav").touch()
    stored = {"kind": "folder", "path": str(Path("a").absolute()), "enroll_takes": 2}

    def tests(given, trained=stored):
        return len(given.following(trained).read(("test",)))

    assert [tests(Corpus()), tests(Corpus("folder", "a")), tests(Corpus(enroll_takes=1))] == [1, 1, 2]
    assert [tests(Corpus(path="b")), tests(Corpus("folder", "b")), tests(Corpus(split="test"))] == [3, 3, 3]
    for split, expected in ((None, "enroll"), ("background", "background")):
        assert [each.split for each in Corpus("folder", "a", split=split).read(("enroll", "background"))] == [
            expected
        ] * 3
    for given, trained, cause in [
        (Corpus(), stored | {"enroll_takes": None}, "trained on all of it"),
        (Corpus(enroll_takes=3), stored, "no test rows with data.enroll_takes=3"),
        (Corpus(enroll_takes=1, split="test"), stored, "not both"),
        (Corpus("fsdd", enroll_takes=1), stored, "has its own split"),
        (Corpus("kaldi"), stored, "needs data.path=DIR"),
    ]:
        with pytest.raises(InputError, match=cause):
            tests(given, trained)
