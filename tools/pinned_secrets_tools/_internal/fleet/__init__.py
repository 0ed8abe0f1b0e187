"""What runs on pinned revisions across a region, and moving stacks onto current versions."""
