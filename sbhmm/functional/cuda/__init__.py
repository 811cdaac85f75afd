"""The Triton kernels. Each program holds a few items' scores in registers, from their first frame to their last.

No program reads what it or another in the same launch wrote, so there is nothing to race.
"""
