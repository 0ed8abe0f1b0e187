"""What stops a command before it has an answer."""


class UsageError(Exception):
    """Its message is one line that says what to do."""
