"""The nsopt command."""
