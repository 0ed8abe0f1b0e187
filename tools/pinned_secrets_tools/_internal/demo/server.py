"""ministack, with what the demo needs added. The additions use its private API, so its version is pinned."""

from ministack import app

from pinned_secrets_tools._internal.demo import events, macros


def extend() -> None:
    macros.add()
    events.add()


if __name__ == "__main__":
    extend()
    app.main()
