"""Custom::PinnedTaskDefinition. `function.handle` is the way in."""
