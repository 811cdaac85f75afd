"""Where the public corpora are."""

import os
from pathlib import Path


def data_folder() -> Path:
    folder = os.environ.get("SBHMM_DATA")
    if not folder or not Path(folder).is_dir():
        raise SystemExit("error: set SBHMM_DATA to the folder that holds words, fsdd, an4 and noise")
    return Path(folder).absolute()
