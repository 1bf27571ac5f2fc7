"""The errors that users are meant to read."""


class UserError(Exception):
    """An expected failure. Its message is a line or two: what went wrong, then the next step."""


def explain(error: BaseException) -> str:
    """A line for the user about any error, expected or not."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"
