import pytest

from sbhmm.data import AudioFile, FirstTakes, Utterance, read_clips, read_folder
from sbhmm.errors import InputError


@pytest.fixture
def folder(tmp_path):
    def lay_out(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return lay_out


def test_names_come_from_the_layout(folder):
    root = folder("Zoe\u0308 Li/3 7/a.M4A", "007/b.wav", "007/b.flac", "007/notes.txt", "007/._b.wav", ".git/x/c.wav")
    assert read_folder(root) == [
        Utterance("007/b.flac", "007", "", "enroll", AudioFile(root / "007/b.flac")),
        Utterance("007/b.wav", "007", "", "enroll", AudioFile(root / "007/b.wav")),
        Utterance("Zoë Li/3 7/a", "Zoë Li", "three seven", "enroll", AudioFile(root / "Zoe\u0308 Li/3 7/a.M4A")),
    ]


def test_the_first_takes_in_natural_order_enrol(folder):
    root = folder("a/x/take1.wav", "a/x/Take10.wav", "a/x/take2.wav", "a/y/1.wav", "b/x/1.wav")
    assert [each.id for each in read_folder(root, ["test"], split=FirstTakes(2))] == ["a/x/Take10"]
    assert [each.id for each in read_folder(root, ["test"], split=FirstTakes(2, "speaker"))] == ["a/x/Take10", "a/y/1"]
    assert [each.split for each in read_folder(root, split="background")] == ["background"] * 5


def test_linked_folders_are_followed_but_not_in_circles(folder):
    root = folder("elsewhere/x/1.wav", "corpus/a/x/1.wav") / "corpus"
    (root / "b").symlink_to(root.parent / "elsewhere")
    (root / "a/x/back").symlink_to(root)
    assert [each.id for each in read_folder(root)] == ["a/x/1", "b/x/1"]


def test_every_misplaced_file_is_named(folder):
    with pytest.raises(InputError, match="holds no audio files"):
        read_folder(folder("notes.txt"))
    with pytest.raises(InputError, match=r"2 things to fix:\n.*deep\.wav: is not laid out.*\n.*loose\.wav"):
        read_folder(folder("a/x/1.wav", "a/x/y/deep.wav", "loose.wav"))


def test_every_unreadable_file_is_named(folder):
    with pytest.raises(InputError, match=r"1\.wav: the file is empty\n.*2\.wav: the file is empty"):
        next(read_clips(read_folder(folder("a/1.wav", "a/2.wav"))))
