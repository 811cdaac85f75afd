"""A model in everyday use: enrolling, verifying, identifying, aligning and removing."""

from sbhmm.recognition.recogniser import Recogniser, load
from sbhmm.recognition.results import Candidate, Decision, Enrolment, Ranking, Removal

__all__ = ["Candidate", "Decision", "Enrolment", "Ranking", "Recogniser", "Removal", "load"]
