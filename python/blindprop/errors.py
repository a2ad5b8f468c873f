"""What can go wrong. Each message names the cause and, where there is one, the remedy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Error(Exception):
    """The base of all Blindprop's errors."""

    answers: "pd.DataFrame | None" = None
    """The answers that had come before a query broke off. They have used up quota, so they are kept."""


class InputError(Error, ValueError):
    """An argument that cannot be used, or a question that was not answered with yes."""


class KeywordError(InputError, TypeError):
    """A keyword that the command has no flag for, or a value of a type that no flag takes."""


class DataError(InputError):
    """A fault in a table, with its row and column."""


class FileError(Error, OSError):
    """A file that cannot be read or written, or that is in the way."""


class NotRegisteredError(Error):
    """The home folder holds no registration."""


class NotFoundError(Error, LookupError):
    """No study, job or model of yours has that name."""


class ApprovalError(Error):
    """Nothing was signed: the job was not reviewed, needs a waiver, or is over budget."""


class JobError(Error):
    """The job failed, was cancelled, or has no result yet."""


class ServiceError(Error):
    """A service refused, or does not answer as it should."""


class UnavailableError(ServiceError, ConnectionError):
    """A service cannot be reached. The same call may succeed later."""


class UntrustedError(ServiceError):
    """A service's answer failed its checks. Do not go on before its operator has explained this."""


class BlindpropWarning(UserWarning):
    """Something that may make the result wrong, or less private than expected."""
