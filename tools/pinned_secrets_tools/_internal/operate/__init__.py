"""Looking after deployed revisions and snapshots. Nothing here reads a value or prints."""
