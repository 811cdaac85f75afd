import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    """The folder of real speech and noise. Tests that need it are skipped where there is none."""
    folder = os.environ.get("SBHMM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SBHMM_DATA names no folder of corpora")
    return Path(folder).resolve()
