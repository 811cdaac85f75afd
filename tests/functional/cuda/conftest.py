"""`test_kernels.py` runs on a GPU, or on the CPU under `TRITON_INTERPRET=1`.

Triton reads that when it is imported, so with neither, `test_toolchain.py` runs the file in a process of its own.
"""

import torch

from tests.functional.cuda.placement import INTERPRETED

collect_ignore = [] if INTERPRETED or torch.cuda.is_available() else ["test_kernels.py"]
