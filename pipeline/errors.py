"""Faults that a user can cause. Each message names the cause; the command prints it without a traceback."""


class SignproofError(Exception):
    """Base of every fault that is not a bug in signproof."""


class InputError(SignproofError, ValueError):
    """A picture, box, threat or setting that cannot be used."""


class PackError(SignproofError, ValueError):
    """A mistake in a pack file."""


class BundleError(SignproofError):
    """A missing, damaged or too new bundle."""


class BackendError(SignproofError):
    """A back end that is absent, or whose arithmetic is not what the proof assumes."""


class SourceError(SignproofError):
    """A picture or video that cannot be read, or not to its end."""


class DataError(SignproofError):
    """A data set or training run that cannot be used."""
