"""The exceptions. A file that cannot be read or written raises `OSError`."""


class Error(Exception):
    """The base of motiftok's exceptions."""


class InputError(Error, ValueError):
    """Sequences or motifs are malformed, or past a limit."""


class SettingError(Error, ValueError):
    """A setting is out of range, or contradicts another."""


class DamagedError(Error, ValueError):
    """A saved tokenizer or a store is damaged, unfinished or from a later release."""


class DeviceError(Error, RuntimeError):
    """The chosen engine cannot run here, or failed while running."""


class DeviceFullError(DeviceError):
    """A GPU ran out of memory."""
