"""Trial lists in Kaldi's form: `speaker utterance-id [target|nontarget]`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sbhmm.data.files import composed, read_lines
from sbhmm.data.problems import Problems
from sbhmm.data.utterance import Utterance
from sbhmm.errors import InputError, require


class Claim(NamedTuple):
    speaker: str
    utterance_id: str


def encode_name(name: str) -> str:
    """Percent-encode the white space that would split a name across columns, and so the percent sign too."""
    return re.sub(r"[\s%]", lambda match: quote(match[0]), name)


def read_trial_list(path: str | os.PathLike[str], speakers: Sequence[str], tests: Sequence[Utterance]) -> list[Claim]:
    """The trials in file order, each once. They may name the enrolled `speakers` and the ids of `tests`."""
    path, problems = Path(path), Problems()
    spoken_by = {each.id: each.speaker for each in tests}
    names, ids = _by_spelling(speakers), _by_spelling(spoken_by)
    claims = []
    for line, content in enumerate(read_lines(path), 1):
        if fields := composed(content).split():
            try:
                claims.append(_claim(fields, names, ids, spoken_by))
            except InputError as error:
                problems.add(path, line, str(error))
    problems.require_none()
    require(claims, f"{path}: lists no trials")
    return list(dict.fromkeys(claims))


def _by_spelling(names: Iterable[str]) -> dict[str, str]:
    """Each name under its encoded form, and as it is: other programs leave a percent sign alone."""
    plain = {composed(name): name for name in names}
    return plain | {encode_name(spelling): name for spelling, name in plain.items()}


def _claim(fields: list[str], names: dict[str, str], ids: dict[str, str], spoken_by: dict[str, str]) -> Claim:
    require(len(fields) in (2, 3), "expected `speaker utterance-id [target|nontarget]`; write a space in a name as %20")
    speaker, utterance, *label = fields
    require(speaker in names, f"the speaker {speaker!r} is not enrolled in the model")
    require(utterance in ids, f"{utterance!r} is not the id of a test utterance in the corpus")
    claim = Claim(names[speaker], ids[utterance])
    if label:
        given, actual = label[0].casefold(), spoken_by[claim.utterance_id]
        require(given in ("target", "nontarget"), f"the label is {label[0]!r}, not target or nontarget")
        agrees = (given == "target") == (actual == claim.speaker)
        require(agrees, f"labelled {given}, but the corpus says that {utterance!r} is spoken by {actual!r}")
    return claim
