"""Reading the stored formats."""
