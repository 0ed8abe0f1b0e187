"""Bringing a stack's pins up to date, with the proof that nothing else changes."""
