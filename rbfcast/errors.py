"""The one error that bad input raises."""


class DataError(ValueError):
    """The input cannot be used. The message says what, where and what to do."""
