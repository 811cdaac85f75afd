"""Score a model, as in `python evaluate.py noise=pink snr=10`. Add `--help` for the options."""

from pathlib import Path

from sbhmm.cli.launch import launch

if __name__ == "__main__":
    launch("evaluate", Path(__file__).parent / "conf")
