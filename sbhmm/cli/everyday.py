"""`sbhmm enroll`, `verify`, `identify`, `align`, `info` and `remove`."""

import json
import sys
import traceback
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from sbhmm.cli.failure import fail, system_fault
from sbhmm.errors import InputError, counted, require
from sbhmm.models import FORMAT_VERSION
from sbhmm.models.calibration import DEFAULT_FALSE_ACCEPT
from sbhmm.recognition import Recogniser, load
from sbhmm.scoring.judge import why_undecided
from sbhmm.scoring.transcripts import ctm_text, textgrid_text


class Answer(NamedTuple):
    record: dict[str, Any]
    lines: list[str]
    status: int = 0


def run(command: str, arguments: Namespace) -> None:
    try:
        answer = _COMMANDS[command](load(arguments.model), arguments)
        if text := json.dumps(answer.record, indent=2) if arguments.json else "\n".join(answer.lines):
            print(text)
    except InputError as error:
        fail(str(error))
    except OSError as error:
        fail(system_fault(error))
    except Exception:
        # Python's own status would be 1, which means a rejection.
        traceback.print_exc()
        raise SystemExit(2) from None
    raise SystemExit(answer.status)


def _enroll(model: Recogniser, arguments: Namespace) -> Answer:
    done = model.enroll(arguments.speaker, arguments.audio, arguments.text, replace=arguments.replace)
    model.save()
    saying = f' saying "{done.text}"' if done.text else ""
    return Answer(asdict(done), [*done.notes, f"Enrolled {done.speaker}{saying} from {counted(done.takes, 'take')}"])


def _verify(model: Recogniser, arguments: Namespace) -> Answer:
    claim = arguments.speaker, arguments.audio, arguments.text
    decision = model.verify(*claim, false_accept=arguments.false_accept)
    line = "accept" if decision else f"reject: {decision.reason}"
    line += f" ({decision.detail or f'log-likelihood ratio {decision.llr:.2f}, threshold {decision.threshold:.2f}'})"
    if arguments.plot and decision.detail:
        print(f"There is nothing to plot, so {arguments.plot} was not written", file=sys.stderr)
    elif arguments.plot:
        path = _output(arguments.plot, arguments)
        require(path.suffix.lower() in (".png", ".pdf", ".svg"), f"{path}: a plot must be a .png, .pdf or .svg file")
        model.plot(*claim, title=f"{arguments.speaker}: {line}").savefig(path)
    return Answer({"decision": "accept" if decision else "reject"} | asdict(decision), [line], 0 if decision else 1)


def _identify(model: Recogniser, arguments: Namespace) -> Answer:
    require(arguments.top >= 0, "--top can't be negative")
    rankings = model.identify(list(arguments.audio), arguments.text, false_accept=arguments.false_accept)
    records, lines = [], []
    for path, ranking in zip(arguments.audio, rankings, strict=True):
        records.append({"audio": path} | asdict(ranking))
        lines.append(
            f"{path}: {ranking.speaker or 'none of them'}" + (f" ({ranking.detail})" if ranking.detail else "")
        )
        lines += [f"  {each.llr:7.2f}  {each.speaker}" for each in ranking.candidates[: arguments.top]]
    return Answer({"results": records}, lines)


def _align(model: Recogniser, arguments: Namespace) -> Answer:
    found = model.align(str(arguments.audio), arguments.text, arguments.speaker)
    require(found.tiers[arguments.tier], "the model has no phones for these words: train it with lexicon=FILE")
    ctm = ctm_text(found, Path(arguments.audio).stem, arguments.tier)
    if arguments.ctm:
        _output(arguments.ctm, arguments).write_text(ctm, encoding="utf-8")
    if arguments.textgrid:
        _output(arguments.textgrid, arguments).write_text(textgrid_text(found), encoding="utf-8")
    tiers = {str(tier): [each._asdict() for each in intervals] for tier, intervals in found.tiers.items()}
    return Answer({"seconds": found.seconds, **tiers}, [] if arguments.ctm else ctm.splitlines())


def _info(model: Recogniser, _: Namespace) -> Answer:
    description = model.model.description
    problem = why_undecided(description)
    calibration = None if problem else description.calibration
    facts = {
        "format_version": FORMAT_VERSION,
        "task": description.task,
        "recipe": description.origin.recipe,
        "bands": description.origin.bands,
        "rate": description.features.rate,
        "cohort_voices": len(model.model.cohort),
        "calibrated": bool(calibration),
        "threshold": calibration and calibration.threshold(DEFAULT_FALSE_ACCEPT),
        "takes_new_phrases": bool(calibration and description.novel_calibration),
    }
    lines = [f"{name.replace('_', ' ')}: {_plain(value)}" for name, value in facts.items()]
    lines += [f"note: {problem}"] if problem else []
    lines.append(f"enrolled: {counted(len(model.speakers), 'speaker')}")
    lines += [f"  {name}: {', '.join(phrases)}".removesuffix(": ") for name, phrases in model.speakers.items()]
    return Answer(facts | {"words": description.units, "speakers": model.speakers}, lines)


def _remove(model: Recogniser, arguments: Namespace) -> Answer:
    removal = model.remove(arguments.speaker)
    model.save()
    stays = "Nothing of their voice stays in the model."
    if removal.pooled:
        stays = (
            f"Their takes stay pooled with others' in {'; '.join(removal.pooled)}. To erase that, train without them."
        )
    return Answer(asdict(removal), [f"Removed {removal.speaker}'s own parameters.", stays, *removal.notes])


def _output(name: str, arguments: Namespace) -> Path:
    path = Path(name)
    inputs = (Path(arguments.model), Path(arguments.audio))
    require(not path.exists() or not any(map(path.samefile, inputs)), f"{path}: that would overwrite an input")
    return path


def _plain(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:.2f}" if isinstance(value, float) else str(value)


_COMMANDS = {
    "enroll": _enroll,
    "verify": _verify,
    "identify": _identify,
    "align": _align,
    "info": _info,
    "remove": _remove,
}
