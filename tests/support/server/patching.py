"""Changing what ministack does."""

import functools

from ministack.services import cloudformation


def around(name, *places):
    """Puts a function in place of `name` in each module or table. It is passed the replaced function first."""

    def decorate(function):
        for table in (place if isinstance(place, dict) else vars(place) for place in places):
            table[name] = functools.partial(function, table[name])
        return function

    return decorate


def with_elements(reply, after, **elements):
    """Adds to an XML reply, after the text `after`. An element without a value is left out."""
    status, headers, body = reply
    added = "".join(f"<{name}>{value}</{name}>" for name, value in elements.items() if value)
    return status, headers, body.replace(after.encode(), (after + added).encode())


def stack_named(name):
    return cloudformation._stacks.get(name) or {}
