"""The automatic pass. It chooses which of a repin's moves to make now, from what runs and what is current."""
