"""Custom::PinnedSecureString: the parameters that a template declares. `function.handle` is the way in."""
