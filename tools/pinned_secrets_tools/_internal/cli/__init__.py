"""The commands. They parse and print, and decide nothing."""
