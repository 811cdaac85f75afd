"""The one exception that means "fix your input", as opposed to "report a bug"."""


class InputError(ValueError):
    """Bad data or settings. The message is one line that names the file or option, and the cause."""
