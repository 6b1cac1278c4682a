"""The error that users are meant to see."""


class FlowvaneError(ValueError):
    """Bad input or usage. The message names the file, the line and the cause, where there is one.

    The command line prints the message without a traceback and exits with status 2.
    Each argument is one line of the message.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))
