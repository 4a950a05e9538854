"""Informational messages and warnings for the user."""

from typing import Literal, Self

Severity = Literal["remark", "warning"]


class Diagnostic(str):
    """A one-line message with a `severity`. It prints, compares and serializes to JSON as its text alone."""

    severity: Severity

    def __new__(cls, text: str, severity: Severity = "remark") -> Self:
        diagnostic = super().__new__(cls, text)
        diagnostic.severity = severity
        return diagnostic


def create_warning(text: str) -> Diagnostic:
    """Return a warning of `text`. It has the prefix "Warning: ", so that the severity survives conversion to str."""
    return Diagnostic(f"Warning: {text}", "warning")
