"""Sequences kept out of memory, so that a corpus may be larger than it."""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
from threading import Lock

import torch
from jaxtyping import Int
from torch import Tensor

from sbhmm.errors import naming
from sbhmm.ragged import Ragged

_BYTES_IN_MEMORY = 2**26
_CHUNK_STEPS = 30_000


class Spool:
    """Rows of one width and dtype. Past 64 MiB they move to a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (it lives as long as the spool)
        weakref.finalize(self, self._file.close)
        self._reading = Lock()
        self._lengths: list[Tensor] = []

    def add(self, sequences: Ragged) -> None:
        rows = sequences.values.contiguous().numpy(force=True)
        self.width, self._dtype = rows.shape[1], sequences.values.dtype
        self._lengths.append(sequences.lengths)
        with naming("features can't be kept in the temporary folder, which TMPDIR chooses"):
            self._file.write(rows.data)
            self._file.flush()

    def shelf(self) -> Shelf:
        """All that was added. Nothing more may be."""
        lengths = torch.cat(self._lengths)
        return Shelf(self, lengths.cumsum(0) - lengths, lengths)

    def read(self, starts: Tensor, lengths: Tensor) -> Tensor:
        rows = torch.empty(int(lengths.sum()), self.width, dtype=self._dtype)
        room, row_bytes = rows.numpy().reshape(-1).view("uint8").data, self.width * rows.element_size()
        with self._reading:
            for start, size in zip((starts * row_bytes).tolist(), (lengths * row_bytes).tolist(), strict=True):
                self._file.seek(start)
                self._file.readinto(room[:size])
                room = room[size:]
        return rows


@dataclass(frozen=True)
class Shelf:
    """It stands in for a `Ragged`, and only `select` reads any values."""

    spool: Spool
    starts: Int[Tensor, " sequences"]
    lengths: Int[Tensor, " sequences"]

    @classmethod
    def of(cls, parts: Iterable[Ragged]) -> Shelf:
        spool = Spool()
        for part in parts:
            spool.add(part)
        return spool.shelf()

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def width(self) -> int:
        return self.spool.width

    def select(self, indices: Sequence[int] | Tensor) -> Ragged:
        chosen = self.subset(indices)
        return Ragged(self.spool.read(chosen.starts, chosen.lengths), chosen.lengths)

    def subset(self, indices: Sequence[int] | Tensor) -> Shelf:
        indices = torch.as_tensor(indices, dtype=torch.int64)
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])

    def cut(self, lengths: Int[Tensor, " segments"], owners: Int[Tensor, " segments"]) -> Shelf:
        """Into segments that fill each sequence in turn."""
        gaps = self.starts - self.lengths.cumsum(0) + self.lengths
        return replace(self, starts=lengths.cumsum(0) - lengths + gaps[owners], lengths=lengths)


def chunks(lengths: Int[Tensor, " sequences"], indices: Sequence[int] | Tensor | None = None) -> Sequence[Tensor]:
    """All the sequences' indices, or those given, in runs that are small enough to read at once."""
    indices = torch.arange(len(lengths)) if indices is None else torch.as_tensor(indices, dtype=torch.int64)
    runs = (lengths[indices].cumsum(0) // _CHUNK_STEPS).unique_consecutive(return_counts=True)[1]
    return indices.split(runs.tolist())
