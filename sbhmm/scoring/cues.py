"""What is measured of each trial, for calibration to weigh."""

from collections.abc import Iterator

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import softplus

from sbhmm.features.trajectories import quiet_levels
from sbhmm.models import SpeakerModel
from sbhmm.scoring.borrowing import borrowed_model
from sbhmm.scoring.cohort import cohort_mean
from sbhmm.scoring.phrase import PhraseCheck
from sbhmm.scoring.scorer import Hearing, Scorer

# The frames for each Gaussian at which a model counts as half its speaker's own.
_HALF_ADAPTED = 4


class Witness:
    """A scorer of `claims`, and the cues in what it hears. It scores with `lender`, where the cohort is on loan."""

    def __init__(self, model: SpeakerModel, claims: Int[Tensor, " claims"], scorer: Scorer) -> None:
        self.model, self.claims, self.scorer = model, claims, scorer
        self._checks: dict[int, PhraseCheck] = {}
        description, graph = scorer.model.description, scorer.graph
        units = [description.units[unit] for unit in graph.units.unique().tolist()]
        gaussians = scorer.model.bank.state_counts[graph.units.unique()].sum() * model.bank.means.shape[1]
        heard = (description.voices[claim].heard for claim in scorer.speakers.tolist())
        frames = torch.tensor([sum(each[unit].frames for unit in units if unit in each) for each in heard])
        self._rawness = _HALF_ADAPTED / (_HALF_ADAPTED + frames / gaussians)
        self.rivals = len(scorer.cohort) - (scorer.selves >= 0).long()

    @classmethod
    def shared(cls, model: SpeakerModel, phrase: str, claims: Tensor, cohort: Tensor) -> "Witness":
        scorer = Scorer(model, phrase, claims=claims, cohort=cohort)
        return cls(model, scorer.speakers, scorer)

    @classmethod
    def borrowing(cls, model: SpeakerModel, phrase: str, claim: int, cohort: Tensor) -> "Witness":
        return cls(
            model, torch.tensor([claim]), Scorer(borrowed_model(model, model.graph(phrase), claim, cohort), phrase)
        )

    def voice_cues(self, hearing: Hearing) -> dict[str, Float[Tensor, "utterances claims"]]:
        """The margin over the cohort, and all that moves a stranger's margin."""
        selves, cohort, margin = self.scorer.selves, hearing.cohort, hearing.scores
        if self.scorer.scoring.normalisation == "raw":
            margin = margin - cohort_mean(cohort, cohort, self.scorer.scoring.cohort, selves)
        mean, mean_square = (
            (each.sum(1, keepdim=True) - each[:, selves] * (selves >= 0)) / self.rivals
            for each in (cohort, cohort.square())
        )
        spread = ((mean_square - mean.square()).clamp(min=0) * self.rivals / (self.rivals - 1)).sqrt()
        energies = hearing.speech.log_energies
        noise = quiet_levels(energies) if hearing.noise is None else hearing.noise
        snr = energies.reduce("mean", softplus(energies.values - noise[energies.owners]).mean(1, keepdim=True))
        cues = {
            "margin": margin,
            "bias": torch.ones(()),
            "spread": spread,
            "few rivals": self.rivals.rsqrt(),
            "spread of few rivals": spread * self.rivals.rsqrt(),
            "few frames enrolled": self._rawness,
            "spread with few frames": spread * self._rawness,
            "few frames": energies.lengths[:, None].rsqrt(),
            "snr": snr,
            "log snr": snr.clamp(min=0.1).log(),
            "x own": hearing.own - hearing.seed,
            "x top": cohort_mean(cohort, cohort, 2, selves) - hearing.seed,
            "x mean": mean - hearing.seed,
            "x member": (selves >= 0).float(),
        }
        return {name: cue.double().expand_as(margin) for name, cue in cues.items()}

    def phrase_cues(
        self, hearing: Hearing, wanted: Tensor, unknown: Int[Tensor, " utterances"] | None = None
    ) -> Iterator[tuple[tuple[Int[Tensor, " rows"], int], dict[str, Tensor]]]:
        """For each claim, those of its trials that are `wanted`, and their cues. Identification has no such cues."""
        for column in wanted.any(0).nonzero()[:, 0].tolist():
            rows = wanted[:, column].nonzero()[:, 0]
            if self.model.description.task != "verify":
                yield (rows, column), {}
                continue
            noise, left_out = (None if each is None else each[rows] for each in (hearing.noise, unknown))
            yield (rows, column), self._check(column)(hearing.speech.features.select(rows), noise, left_out)

    def _check(self, column: int) -> PhraseCheck:
        if column not in self._checks:
            scored, graph = self.scorer.model, self.scorer.graph
            own = scored.bank.all_means(scored.bank.rows(self.scorer.speakers[[column]], graph))
            shift = (own - scored.seeds.all_means(scored.seeds.rows(torch.tensor([0]), graph))).flatten(0, 2).mean(0)
            self._checks[column] = PhraseCheck(
                self.model, self.model.graph(self.scorer.phrase), int(self.claims[column]), shift
            )
        return self._checks[column]
