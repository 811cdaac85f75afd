"""The modules that hold parameters, and the model file."""

from sbhmm.models.bank import Bank
from sbhmm.models.calibration import Calibration
from sbhmm.models.compensation import NoiseCompensation
from sbhmm.models.file import FORMAT_VERSION, load_model, save_model
from sbhmm.models.graph import Graph
from sbhmm.models.phones import PhoneSet
from sbhmm.models.recursions import ForwardBackward, Viterbi
from sbhmm.models.scoring import Scoring
from sbhmm.models.speaker_model import Description, Origin, SpeakerModel, Task
from sbhmm.models.training import Training
from sbhmm.models.voices import Heard, Voice
from sbhmm.models.weights import LearnedWeights, WeightKind

__all__ = [
    "FORMAT_VERSION",
    "Bank",
    "Calibration",
    "Description",
    "ForwardBackward",
    "Graph",
    "Heard",
    "LearnedWeights",
    "NoiseCompensation",
    "Origin",
    "PhoneSet",
    "Scoring",
    "SpeakerModel",
    "Task",
    "Training",
    "Viterbi",
    "Voice",
    "WeightKind",
    "load_model",
    "save_model",
]
