"""A corpus in a Kaldi data folder: `wav.scp`, `utt2spk`, and optionally `text` and `segments`."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sbhmm.audio.span import Span
from sbhmm.data.commands import Command, CommandOutput
from sbhmm.data.files import composed, existing_file, portable, read_lines
from sbhmm.data.problems import Problems
from sbhmm.data.splitting import FirstTakes, with_splits
from sbhmm.data.spreadsheet import decimal_marks, parse_number
from sbhmm.data.utterance import SPLITS, AudioFile, Split, Utterance
from sbhmm.errors import require


@dataclass(frozen=True)
class _Table:
    """One of Kaldi's files: on each line a key, and then its value."""

    path: Path
    values: dict[str, str]
    lines: dict[str, int]

    @classmethod
    def read(cls, path: Path, problems: Problems) -> _Table:
        table = cls(path, {}, {})
        for line, content in enumerate(read_lines(path), 1):
            if fields := content.strip().split(maxsplit=1):
                key = composed(fields[0])
                if table.lines.setdefault(key, line) != line:
                    problems.add(path, line, f"the id {key!r} is already on line {table.lines[key]}")
                table.values.setdefault(key, "".join(fields[1:]))
        return table

    def place(self, key: str) -> tuple[Path, int]:
        return self.path, self.lines[key]

    def note_absences(self, other: _Table, problems: Problems) -> None:
        for key in self.values.keys() - other.values.keys():
            problems.add(*self.place(key), f"{key!r} is not in {other.path.name}")


def read_kaldi(
    path: str | os.PathLike[str],
    splits: Collection[str] = SPLITS,
    *,
    split: Split | FirstTakes = "enroll",
    run_commands: bool = False,
) -> list[Utterance]:
    """The takes of `splits`, once `split` has given each take its own. Only those takes' files must exist.

    With `run_commands`, a `wav.scp` entry that ends in a pipe is run by the shell when its audio is read.
    """
    folder, problems = Path(path).absolute(), Problems()
    require(folder.is_dir(), f"{path}: no such folder; name the one that holds wav.scp")
    recordings, speakers = (_Table.read(folder / name, problems) for name in ("wav.scp", "utt2spk"))
    texts, segments = (
        _Table.read(folder / name, problems) if os.path.lexists(folder / name) else None
        for name in ("text", "segments")
    )
    takes = segments or recordings
    require(takes.values, f"{takes.path}: the file is empty")
    for table in filter(None, (speakers, texts)):
        takes.note_absences(table, problems)
        table.note_absences(takes, problems)
    for key, speaker in speakers.values.items():
        if len(speaker.split()) != 1:
            problems.add(*speakers.place(key), "expected an utterance id and a speaker, each without spaces")

    stretches = _stretches(segments, recordings, problems) if segments else {key: (key, Span()) for key in takes.values}
    words = texts.values if texts else {}
    # Which audio is needed depends on the split, so the sources come after it.
    unplaced = [
        Utterance(key, composed(speakers.values.get(key, "")), words.get(key, ""), "enroll", AudioFile(folder))
        for key in stretches
    ]
    wanted = [each for each in with_splits(unplaced, split) if each.split in splits]
    origins = {}
    for recording in {stretches[each.id][0] for each in wanted}:
        with problems.at(*recordings.place(recording)):
            origins[recording] = _origin(recordings.values[recording], folder, run_commands)
    problems.require_none()

    utterances = []
    for each in wanted:
        recording, span = stretches[each.id]
        origin = origins[recording]
        source = CommandOutput(origin, span) if isinstance(origin, Command) else AudioFile(origin, span.start, span.end)
        utterances.append(replace(each, source=source))
    return utterances


def _stretches(segments: _Table, recordings: _Table, problems: Problems) -> dict[str, tuple[str, Span]]:
    """Each utterance's recording, and its place in it."""
    marks = decimal_marks(time for value in segments.values.values() for time in value.split()[1:])
    stretches = {}
    for key, value in segments.values.items():
        with problems.at(*segments.place(key)):
            fields = composed(value).split()
            require(len(fields) == 3, "expected an utterance id, a recording id, a start and an end")
            require(fields[0] in recordings.values, f"the recording {fields[0]!r} is not in wav.scp")
            start, end = (parse_number(time, marks) for time in fields[1:])
            stretches[key] = fields[0], Span(start, None if end == -1 else end)
    return stretches


def _origin(entry: str, folder: Path, run_commands: bool) -> Path | Command:
    require(entry, "expected a recording id and a path")
    if entry.endswith("|"):
        require(run_commands, f"is a shell command; if you trust the file, add data.run_commands=true: {entry}")
        return Command(entry[:-1].strip())
    require(not re.search(r"\.ark:\d+$", entry), f"is inside a Kaldi archive, so extract it first: {entry}")
    # Kaldi's paths start from the recipe's folder, which holds data/train and is where its scripts run.
    return existing_file(portable(entry.strip('"')), folder, Path.cwd(), folder.parent.parent)
