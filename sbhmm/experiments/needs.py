"""What experiments need of the data. Each check reads no speech, and raises an `InputError` that says what is amiss."""

from collections import Counter, defaultdict

from sbhmm.errors import first_few, require
from sbhmm.experiments.identification import SPANS
from sbhmm.experiments.lab import Lab
from sbhmm.experiments.noises import real_noises
from sbhmm.experiments.strings import choose_strings, single_words
from sbhmm.training.band_search import every_span
from sbhmm.training.phones import phones_of


def known_voices(lab: Lab) -> None:
    require(lab.listening.tests, "the corpus has no test rows: a Kaldi or plain folder needs data.enroll_takes=N")
    enrolled = set(_vocabularies(lab))
    require(len(enrolled) > 1, "only one speaker has enroll rows, and there must be two")
    require(enrolled & {test.speaker for test in lab.listening.tests}, "no enrolled speaker has test rows")


def enrolled_phrases(lab: Lab) -> None:
    known_voices(lab)
    untranscribed = [str(each.source) for each in (*lab.enrolment.takes, *lab.listening.tests) if not each.text]
    require(not untranscribed, f"{first_few(untranscribed)}: no text, and verification needs the words spoken")
    _require_cohorts(lab, sorted({test.text for test in lab.listening.tests}))


def word_strings(lab: Lab) -> None:
    words = single_words(lab.listening.tests)
    require(words, "strings are joined from test takes of single words, and there are none")
    _require_cohorts(lab, choose_strings(words, lab.setup.verify.seed))


def spare_takes(lab: Lab) -> None:
    takes = Counter(take.speaker for take in lab.enrolment.takes if take.split == "enroll")
    require(sum(count > 1 for count in takes.values()) > 1, "two speakers must each have an enroll row to hold out")


def repeated_words(lab: Lab) -> None:
    enrolled = (take for take in lab.enrolment.takes if take.split == "enroll")
    takes = Counter((word, take.speaker) for take in enrolled for word in set(take.text.split()))
    repeaters = Counter(word for (word, _), count in takes.items() if count > 1)
    require(max(repeaters.values(), default=0) > 1, "a priori weights need two speakers who each enrol a word twice")


def pronunciations(lab: Lab) -> None:
    phones_of(lab.enrolment.takes, lab.setup.verify)


def wide_spectrum(lab: Lab) -> None:
    lab.setup.identify.features.resolve(*SPANS)
    every_span(lab.setup.identify)


def recordings(lab: Lab) -> None:
    for noise in real_noises(lab).values():
        lab.listening.condition(noise)


def _vocabularies(lab: Lab) -> dict[str, set[str]]:
    words: dict[str, set[str]] = defaultdict(set)
    for take in lab.enrolment.takes:
        if take.split == "enroll":
            words[take.speaker].update(take.text.split())
    return words


def _require_cohorts(lab: Lab, phrases: list[str]) -> None:
    vocabularies = _vocabularies(lab).values()
    lacking = [repr(each) for each in phrases if sum(words.issuperset(each.split()) for words in vocabularies) < 2]
    require(not lacking, f"fewer than two speakers have enrolled every word of {first_few(lacking, ', ')}")
