"""Moving the pins of what is running, and nothing else: the provider's function, and the callers' side of it."""
