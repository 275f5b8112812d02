"""Errors whose message is written for the user: it names the cause and, where there is one, the remedy."""


class QuantscopeError(Exception):
    """Quantscope refused or failed, for the reason in the message."""


class ModelError(QuantscopeError):
    """A model file cannot be read or written."""


def damaged(detail: str) -> ModelError:
    return ModelError(f"the file is damaged: {detail}. Download or convert it again")


def truncated(part: str) -> ModelError:
    return ModelError(
        f"the file is truncated: it ends inside its {part}, as after an incomplete download. "
        "Download or copy it again"
    )
