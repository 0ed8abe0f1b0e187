"""What is deployed: stacks, revisions and their pins, how two revisions differ, and who uses what. It only reads."""
