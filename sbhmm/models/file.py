"""The model file: safetensors, with the format version and the description in its header. Loading runs no code."""

from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch

from sbhmm.errors import InputError, require
from sbhmm.models.bank import Bank
from sbhmm.models.speaker_model import Description, SpeakerModel
from sbhmm.writing import write_atomically

FORMAT_VERSION = 1
_HEADER_KEY = "sbhmm"


class _Version(msgspec.Struct):
    format_version: int


class _Header(_Version):
    description: Description


def save_model(model: SpeakerModel, path: Path | str, overwrite: bool = False) -> None:
    """Write the whole file or nothing, readable by its owner alone. The same model gives the same bytes."""
    header = msgspec.json.encode(_Header(FORMAT_VERSION, model.description)).decode()
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    write_atomically(Path(path), safetensors.torch.save(tensors, {_HEADER_KEY: header}), overwrite)


def load_model(path: Path | str) -> SpeakerModel:
    require(Path(path).is_file(), f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = (file.metadata() or {}).get(_HEADER_KEY, "")
            require(header, "it is not an sbhmm model")
            version = msgspec.json.decode(header, type=_Version).format_version
            require(
                version == FORMAT_VERSION, f"it has format version {version}, and this sbhmm reads {FORMAT_VERSION}"
            )
            return _assemble(msgspec.json.decode(header, type=_Header).description, file)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, msgspec.DecodeError, RuntimeError, LookupError, OSError) as error:
        raise InputError(f"{path}: not a whole sbhmm model ({' '.join(str(error).split())})") from None


def _assemble(description: Description, file: safetensors.safe_open) -> SpeakerModel:
    tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a mapping)
    require(all(tensor.isfinite().all() for tensor in tensors.values()), "it is damaged: a parameter is not finite")

    def blank(name: str, speakers: int, units: int, stream_sizes: tuple[int, ...]) -> Bank:
        enrolled, state_counts, means = (tensors[f"{name}.{part}"] for part in ("enrolled", "state_counts", "means"))
        fits = enrolled.shape == (speakers, units) and (enrolled * state_counts).sum() == len(means)
        require(fits and enrolled.dtype == torch.bool, "it is damaged: its tensors don't match its description")
        collective, full_covariance = tensors[f"{name}.stay_logits"].shape[1] == 1, f"{name}.couplings" in tensors
        layout = stream_sizes, collective, full_covariance, tensors[f"{name}.spectra"].shape[-1]
        return Bank(enrolled, state_counts, means.shape[1], *layout).to(means.dtype)

    sizes, phone_set, units = description.features.stream_sizes, description.phones, len(description.units)
    phones = blank("phones", 1, len(phone_set.units), (phone_set.cepstra,)) if phone_set else None
    seeds = blank("seeds", 1, min(len(tensors["seeds.state_counts"]), units), sizes)
    model = SpeakerModel(description, seeds, blank("bank", len(description.voices), units, sizes), phones)
    model.load_state_dict(tensors)
    return model
