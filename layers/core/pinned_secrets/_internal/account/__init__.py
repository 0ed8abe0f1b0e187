"""What is deployed, and who uses what. Every command asks this package."""
