"""Train speaker models, as in `python train.py bands=msbsa_2_4`. Add `--help` for the options."""

from pathlib import Path

from sbhmm.cli.launch import launch

if __name__ == "__main__":
    launch("train", Path(__file__).parent / "conf")
