"""The model file: safetensors, with the format version and the description in its header. Loading runs no code."""

from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch

from sbhmm.errors import InputError, naming, require
from sbhmm.models.bank import Bank
from sbhmm.models.speaker_model import Description, SpeakerModel
from sbhmm.models.training import MAX_STATES
from sbhmm.writing import write_atomically

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**31
_HEADER_KEY = "sbhmm"
# How every model goes on after the 8 bytes that give its header's length.
_SIGNATURE = f'{{"__metadata__":{{"{_HEADER_KEY}":'.encode()


class _Version(msgspec.Struct):
    format_version: int


class _Header(_Version):
    description: Description


def save_model(model: SpeakerModel, path: Path | str, overwrite: bool = False) -> None:
    """Write the whole file or nothing, and never one that can't be loaded. The same model gives the same bytes."""
    header = msgspec.json.encode(_Header(FORMAT_VERSION, model.description)).decode()
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with naming(f"{path}: not saved"):
        require(all(tensor.isfinite().all() for tensor in tensors.values()), "a parameter is not finite")
        try:
            content = safetensors.torch.save(tensors, {_HEADER_KEY: header})
        except safetensors.SafetensorError as error:
            raise InputError(str(error)) from None
        _require_within_limit(len(content))
    write_atomically(Path(path), content, overwrite)


def load_model(path: Path | str) -> SpeakerModel:
    """Another process may replace the file at any moment, and the model doesn't depend on it afterwards."""
    with naming(path):
        require(Path(path).is_file(), "no such model file")
        _require_within_limit(Path(path).stat().st_size)
        with Path(path).open("rb") as start:
            signed = _SIGNATURE.startswith(start.read(8 + len(_SIGNATURE))[8:])
        try:
            # The default backend opens the path twice, and may map the tensors of one file under another's header.
            with safetensors.safe_open(path, "pt", backend="pread") as file:
                return _assemble(_description((file.metadata() or {}).get(_HEADER_KEY, "")), file)
        except InputError:
            raise
        except safetensors.SafetensorError:
            cause = ": it was cut short or damaged" if signed else ", nor part of one: it is another kind of file"
            raise InputError(f"not a whole sbhmm model{cause}") from None
        except (msgspec.DecodeError, ValueError, RuntimeError, LookupError) as error:
            raise InputError(f"not a whole sbhmm model ({' '.join(str(error).split())})") from None


def _require_within_limit(size: int) -> None:
    require(size <= MAX_MODEL_BYTES, f"it takes {size:,} bytes, and the limit for a model is {MAX_MODEL_BYTES:,}")


def _description(header: str) -> Description:
    require(header, "it is not an sbhmm model")
    version = msgspec.json.decode(header, type=_Version).format_version
    newer = f"it has format version {version}, and this sbhmm reads up to {FORMAT_VERSION}: upgrade sbhmm"
    require(version <= FORMAT_VERSION, newer)
    require(version >= 1, f"it is damaged: there is no format version {version}")
    return msgspec.json.decode(header, type=_Header).description


def _assemble(description: Description, file: safetensors.safe_open) -> SpeakerModel:
    tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a mapping)
    require(all(tensor.isfinite().all() for tensor in tensors.values()), "it is damaged: a parameter is not finite")

    def blank(name: str, speakers: int, units: int, stream_sizes: tuple[int, ...]) -> Bank:
        enrolled, state_counts, means = (tensors[f"{name}.{part}"] for part in ("enrolled", "state_counts", "means"))
        spectra, couplings = tensors[f"{name}.spectra"], tensors.get(f"{name}.couplings")
        # Once these hold, the bank takes no more memory than its tensors do in the file.
        fits = enrolled.shape == (speakers, units) and (enrolled * state_counts).sum() == len(means)
        fits = fits and means.shape[2:] == (sum(stream_sizes),) and spectra.shape[:-1] == means.shape[:2]
        fits = fits and (couplings is None or couplings.shape == (*means.shape, max(stream_sizes)))
        fits = fits and enrolled.dtype == torch.bool and ((state_counts >= 1) & (state_counts <= MAX_STATES)).all()
        require(fits, "it is damaged: its tensors don't match its description")
        layout = stream_sizes, tensors[f"{name}.stay_logits"].shape[1] == 1, couplings is not None, spectra.shape[-1]
        return Bank(enrolled, state_counts, means.shape[1], *layout).to(means.dtype)

    sizes, phone_set, units = description.features.stream_sizes, description.phones, len(description.units)
    phones = blank("phones", 1, len(phone_set.units), (phone_set.cepstra,)) if phone_set else None
    same_states = not (phones and phone_set) or (phones.state_counts == phone_set.states).all()
    require(same_states, "it is damaged: its phone models don't match its description")
    seeds = blank("seeds", 1, min(len(tensors["seeds.state_counts"]), units), sizes)
    model = SpeakerModel(description, seeds, blank("bank", len(description.voices), units, sizes), phones)
    model.load_state_dict(tensors)
    return model
