"""What is measured of each trial, for calibration to weigh."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from sbhmm.features.trajectories import above_noise
from sbhmm.models import SpeakerModel
from sbhmm.placement import batch_scale, sent
from sbhmm.ragged import similar_lengths
from sbhmm.scoring.borrowing import borrowed_model
from sbhmm.scoring.cohort import cohort_mean
from sbhmm.scoring.phrase import PhraseCheck, vocabulary
from sbhmm.scoring.scorer import Hearing, Scorer

# The frames for each Gaussian at which a model counts as half its speaker's own.
_HALF_ADAPTED = 4
# Frames times states in a batch of phrase checks. A trial's Gaussians cost as much as so many frames.
_BATCH_CELLS, _GAUSSIAN_FRAMES = 800_000, 60
# The SNR in each quarter of the filters. Noise at the top hides more of what tells voices apart.
CLARITIES = tuple(f"clarity {quarter}" for quarter in range(1, 5))

Cells = tuple[Int[Tensor, " trials"], Int[Tensor, " trials"]]


def at_cells(cues: dict[str, Tensor], cells: Cells) -> dict[str, Float[Tensor, " trials"]]:
    return dict(zip(cues, torch.stack(list(cues.values()))[:, *cells], strict=True))


class Witness:
    """A scorer of the model's voices `claims`, and the cues in what it hears. Its cohort may be on loan."""

    def __init__(self, model: SpeakerModel, claims: Int[Tensor, " claims"], scorer: Scorer) -> None:
        self.model, self.claims, self.scorer = model, claims, scorer
        description, units = scorer.model.description, scorer.graph.units.unique()
        gaussians = scorer.model.bank.state_counts[units].sum() * model.bank.means.shape[1]
        names = [description.units[unit] for unit in units.tolist()]
        heard = (description.voices[claim].heard for claim in scorer.speakers.tolist())
        frames = torch.tensor([sum(each[name].frames for name in names if name in each) for each in heard])
        self._rawness = _HALF_ADAPTED / (_HALF_ADAPTED + frames / gaussians)

    @classmethod
    def shared(cls, model: SpeakerModel, phrase: str, claims: Int[Tensor, " candidates"]) -> Witness:
        scorer = Scorer(model, phrase, claims=claims)
        return cls(model, scorer.speakers, scorer)

    @classmethod
    def borrowing(cls, model: SpeakerModel, phrase: str, claim: int) -> Witness:
        return cls(model, torch.tensor([claim]), Scorer(borrowed_model(model, model.graph(phrase), claim), phrase))

    def voice_cues(
        self, hearing: Hearing, present: Bool[Tensor, "utterances members"] | None = None
    ) -> dict[str, Float[Tensor, "utterances claims"]]:
        """The margin over the cohort, and what moves a stranger's. Calibration can have only some rivals `present`."""
        scoring, selves = self.scorer.scoring, self.scorer.selves
        energies = hearing.speech.log_energies
        snr = energies.reduce("mean", above_noise(energies, hearing.noise))
        # These are the batch's results. The host needs them, to choose whose phrases to check.
        own, cohort, seed, snr = (each.cpu() for each in (hearing.own, hearing.cohort, hearing.seed, snr))
        present = torch.ones_like(cohort, dtype=torch.bool) if present is None else present
        rivals = present.sum(1, keepdim=True) - (present[:, selves] & (selves >= 0)).long()
        cohort = cohort.where(present, -torch.inf)
        size = min(scoring.cohort, int(present.sum(1).min()) - 1)
        leaders = cohort_mean(cohort, cohort, size, selves)
        clarities = adaptive_avg_pool1d(snr, len(CLARITIES)).clamp(min=0.1).log()
        cues = {
            "bias": torch.ones(()),
            "margin": own - leaders.lerp(seed, scoring.seed_share),
            "few rivals": rivals.rsqrt(),
            "few frames enrolled": self._rawness,
            "in the cohort": selves >= 0,
            "noisiness": 1 / snr.mean(1, keepdim=True).clamp(min=0.25),
            **dict(zip(CLARITIES, clarities.split(1, 1), strict=True)),
        }
        return dict(zip(cues, torch.stack(torch.broadcast_tensors(*cues.values())).unbind(), strict=True))

    def phrase_cues(
        self, hearing: Hearing, wanted: Bool[Tensor, "utterances claims"], unknown: Tensor | None = None
    ) -> Iterator[tuple[Cells, dict[str, Float[Tensor, " trials"]]]]:
        """The trials `wanted`, in batches, and their cues. Identification has no phrase to give any."""
        if self.model.description.task != "verify":
            rows, columns = wanted.nonzero().T
            yield (rows, columns), {}
            return
        speech, device = hearing.speech, self.model.device
        for columns, check in self._checks:
            all_rows, all_claims = wanted[:, columns].nonzero().T
            costs = (speech.lengths[all_rows] + _GAUSSIAN_FRAMES).tolist()
            for batch in similar_lengths(costs, _BATCH_CELLS * batch_scale(device) // len(check.loop.units)):
                rows, claims = all_rows[batch], all_claims[batch]
                noise = None if hearing.noise is None else hearing.noise[sent(rows, device)]
                left_out = None if unknown is None else sent(unknown[rows], device)
                cues = check(speech.select(rows), sent(claims, device), noise, left_out)
                yield (rows, columns[claims]), dict(zip(cues, torch.stack(list(cues.values())).cpu(), strict=True))

    @cached_property
    @torch.no_grad()
    def _checks(self) -> list[tuple[Int[Tensor, " columns"], PhraseCheck]]:
        scorer, graph = self.scorer, self.model.graph(self.scorer.phrase)
        bank, seeds = scorer.model.bank, scorer.model.seeds
        own, seed = bank.rows(scorer.speakers, scorer.graph), seeds.rows(torch.tensor([0]), scorer.graph)
        shifts = (bank.all_means(own) - seeds.all_means(seed)).mean((1, 2))
        alike = defaultdict(list)
        for column, claim in enumerate(self.claims.tolist()):
            alike[vocabulary(self.model, graph, claim)].append(column)
        return [
            (torch.tensor(columns), PhraseCheck(self.model, graph, units, self.claims[columns], shifts[columns]))
            for units, columns in alike.items()
        ]
