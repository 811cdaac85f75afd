"""The README's walk from a folder of recordings to a decision, as typed, through the installed command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from tests.trained import BACKGROUND, spoken

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def record(path, speaker, take, words=("one", "six")):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate([spoken(speaker, word, take) for word in words]), 16000)


def test_the_walk_through(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for take in (1, 2, 3):
        for speaker in BACKGROUND:
            record(Path("background", speaker, "open sesame", f"{take}.wav"), speaker, take)
            record(Path("background", speaker, "good morning", f"{take}.wav"), speaker, take, ("two", "nine"))
        record(Path(f"ann{take}.wav"), "xena", take)
        record(Path(f"bob{take}.wav"), "yuri", take)
    record(Path("visitor.wav"), "xena", 20)

    (commands,) = re.findall(r"^```sh\n(sbhmm .*?)^```", README, re.DOTALL | re.MULTILINE)
    printed = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True, check=True).stdout
    assert re.search(r"^accept .*^visitor.wav: ann$", printed, re.DOTALL | re.MULTILINE)
    assert Path("verify.png").stat().st_size

    for example in re.findall(r"^```python\n(.*?)^```", README, re.DOTALL | re.MULTILINE):
        exec(example, {})
    assert re.fullmatch(r"False -\S+ wrong voice\n", capsys.readouterr().out)
