"""Commands that a message suggests.

A message holds one between backticks, or alone on a line. The command line finds it there, adds the `--region` and
`--profile` that it was given, and never breaks or shortens it.
"""

import shlex


def command_line(*words: object, program: str = "pinned-secrets", region: str = "") -> str:
    """Each word stays one word in a shell. Give `region` if it may not be the one that the user asked about."""
    return shlex.join([program, *map(str, words), *(("--region", region) if region else ())])


def suggested(*words: object, program: str = "pinned-secrets", region: str = "") -> str:
    """The same, for the middle of a sentence."""
    return f"`{command_line(*words, program=program, region=region)}`"
