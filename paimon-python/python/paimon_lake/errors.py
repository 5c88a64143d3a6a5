"""The exceptions, named for what the caller does next."""


class PaimonError(Exception):
    """The base of the others. Raised as such, it is a fault in this library."""


class NotFoundError(PaimonError, LookupError):
    """A database, table, version or file does not exist."""


class AlreadyExistsError(PaimonError):
    """The name is taken."""


class InvalidInputError(PaimonError, ValueError):
    """An argument, option, value or statement is wrong. Correct it and call again."""


class UnsupportedError(PaimonError):
    """The table uses, or the call asks for, a feature that this library lacks."""


class ConflictError(PaimonError):
    """Another writer got in the way and nothing was committed. Running again may succeed."""


class StorageError(PaimonError, OSError):
    """The storage failed or a file is damaged. Nothing was committed."""


class OutcomeUnknownError(PaimonError):
    """The commit may have landed. Look at the table before running again."""
