"""Audio that a shell command prints, as Kaldi's `wav.scp` allows."""

import io
import subprocess
import tempfile
from dataclasses import dataclass
from functools import lru_cache

from sbhmm.audio import Clip
from sbhmm.audio.decoding import decode, read_stream
from sbhmm.audio.span import Span
from sbhmm.errors import naming, require


@dataclass(frozen=True, slots=True, eq=False)
class Command:
    """Equal only to itself, so that a corpus read afresh never gets an earlier reading's output."""

    line: str


@dataclass(frozen=True, slots=True)
class CommandOutput:
    command: Command
    span: Span

    def read(self) -> Clip:
        with naming(self):
            return decode(io.BytesIO(_output(self.command)), self.span)

    def __str__(self) -> str:
        return f"{self.command.line} |{self.span.suffix()}"


@lru_cache(maxsize=1)  # a recording's segments usually come one after another
def _output(command: Command) -> bytes:
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command.line, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        ) as process:
            assert process.stdout
            output = read_stream(process.stdout).getvalue()
        errors.seek(0)
        last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    require(not process.returncode, f"the command failed with status {process.returncode}: {last_words}".rstrip(": "))
    return output
