import numpy as np
import pytest
import soundfile

from sbhmm.data import AudioFile, Utterance, read_manifest
from sbhmm.errors import InputError

HEADER = "path,speaker,text,split,start,end\n"
PLAIN = HEADER + "takes/a.wav,007,open sesame,enroll,0.25,1.125\ntakes/zoë.wav,Zoë Li,复旦,test,,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "takes").mkdir()
    for name in ("a.wav", "a.flac", "zoë.wav"):
        soundfile.write(tmp_path / "takes" / name, np.zeros(16000), 8000)

    def read(content, **options):
        (tmp_path / "m.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifest(tmp_path / "m.csv", **options)

    return read


def test_plain_manifest(read, tmp_path):
    first, second = read(PLAIN)
    source = AudioFile(tmp_path / "takes/a.wav", 0.25, 1.125)
    assert first == Utterance("takes/a@0.25-1.125", "007", "open sesame", "enroll", source)
    assert second == Utterance("takes/zoë", "Zoë Li", "复旦", "test", AudioFile(tmp_path / "takes/zoë.wav"))
    assert first.source.read().seconds == 0.875
    assert str(first.source) == f"{source.path} (0.25 s to 1.125 s)"


SAVED_AS = {
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace("0.25", "0,25").replace("1.125", "1,125"),
    "quoted decimal commas": PLAIN.replace("0.25,1.125", '"0,25","1,125"'),
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n").replace("/", "\\"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "letter case": PLAIN.replace(HEADER, HEADER.upper()).replace("enroll", "Enroll").replace("open", "OPEN"),
    "padding": PLAIN.replace(",", " , "),
    "empty rows": PLAIN.replace("\n", "\n\n,,,,,\n"),
    "title": 'The "big test; by speaker,text\n\n' + PLAIN,
    "extra columns": PLAIN.replace("\n", ",note,note\n"),
    "short rows": PLAIN.replace(",,\n", "\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_as_spreadsheets_save_it(read, form):
    assert read(SAVED_AS[form]) == read(PLAIN)


def test_decomposed_accents(read):
    decomposed, plain = read(PLAIN.replace("ë", "e\u0308"))[1], read(PLAIN)[1]
    assert decomposed.speaker == plain.speaker
    assert decomposed.source.path.samefile(plain.source.path)


def test_absolute_paths(read, tmp_path):
    (utterance,) = read(f"{HEADER}{tmp_path}/takes/a.wav,s,,background\n")
    assert (utterance.source.path, utterance.text) == (tmp_path / "takes/a.wav", "")


def test_ids_are_unique_whichever_splits_are_read(read):
    content = "id,path,speaker,text,split\n,takes/a.wav,s,,enroll\n,takes/a.flac,s,,test\n01,takes/a.wav,s,,test\n"
    assert [utterance.id for utterance in read(content)] == ["takes/a.wav", "takes/a.flac", "01"]
    assert read(content, splits=["enroll"])[0].id == "takes/a.wav"
    with pytest.raises(InputError, match="line 5: the id '01' is already on line 4"):
        read(content + "01,takes/zoë.wav,s,,test\n")


def test_only_files_of_the_requested_splits_must_exist(read):
    content = PLAIN.replace("zoë.wav", "gone.wav")
    assert [utterance.split for utterance in read(content, splits=["enroll", "background"])] == ["enroll"]
    with pytest.raises(InputError, match=r"line 3: no such file: .*gone\.wav"):
        read(content, splits=["test"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        (HEADER, "no rows"),
        (PLAIN.replace("text", "txt"), "line 1: the header has no text column"),
        (PLAIN.replace("start", "path"), "more than one path column"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (PLAIN.encode("cp1252", errors="replace"), "line 3 is not UTF-8"),
        (PLAIN.replace("open", '"open'), "line 2: check the quotation marks"),
        (PLAIN.replace("open ", "open, "), "line 2: more cells"),
        (PLAIN.replace("007", ""), "line 2: speaker is blank"),
        (PLAIN.replace("007", '"0\n7"'), "line 2: speaker holds a line break"),
        ("Title\n" + PLAIN.replace("open sesame", '"a\nb"').replace("test", "dev"), "line 5: split is 'dev'"),
        (PLAIN.replace("0.25", "nan"), "line 2: 'nan' is not a plain number"),
        (PLAIN.replace("1.125", '"1,125"'), "line 2: '1,125' is ambiguous"),
        (PLAIN.replace("0.25", '"0,25"'), "line 2: '1.125' is ambiguous"),
        (PLAIN.replace("0.25", "2"), "line 2: end 1.125 s is not after start 2 s"),
        (PLAIN + "takes/zoë.wav,s,,enroll\n", "line 4: .* already on line 3"),
    ],
)
def test_faults_are_named_in_one_line(read, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(content)
    assert str(caught.value).startswith(f"{tmp_path / 'm.csv'}: ")
    assert "\n" not in str(caught.value)


def test_thousands_of_bad_rows_are_all_listed_in_a_screenful(read):
    rows = [f"gone{line}.wav,s,,{'dev' if line == 1500 else 'test'}\n" for line in range(2, 3002)]
    with pytest.raises(InputError) as caught:
        read(HEADER + "".join(rows))
    first, *missing, rest, odd = str(caught.value).splitlines()
    assert first == "3000 things to fix:"
    assert [line.split(": ")[1:3] for line in missing] == [[f"line {line}", "no such file"] for line in range(2, 22)]
    assert rest == "  and 2979 more like that, on lines 22-1499, 1501-3001"
    assert "line 1500: split is 'dev'" in odd


def test_missing_manifest(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_manifest(tmp_path / "gone.csv")
