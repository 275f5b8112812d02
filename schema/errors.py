"""Errors whose message is written for the user: it names the cause and, where there is one, the remedy."""


class QuantscopeError(Exception):
    """Quantscope refused or failed, for the reason in the message."""


class ModelError(QuantscopeError):
    """A model file cannot be read or written."""
