"""The exception for invalid input, and the checks that raise it."""


class HarkletError(Exception):
    """An error that the user can correct. Its message is one line, and names the cause."""


def require(condition: object, message: str) -> None:
    """Raise HarkletError with `message` if `condition` is false."""
    if not condition:
        raise HarkletError(message)


def require_range(name: str, value: float, minimum: float, maximum: float) -> None:
    """Raise HarkletError, naming the parameter `name`, unless `minimum` <= `value` <= `maximum`."""
    if not minimum <= value <= maximum:
        raise HarkletError(f"{name} must be {minimum:,} to {maximum:,}, got {value:,}")
