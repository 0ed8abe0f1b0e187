"""What runs on pinned revisions across a region."""
