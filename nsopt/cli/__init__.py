"""The nsopt command."""

from nsopt.cli._main import main

__all__ = ["main"]
