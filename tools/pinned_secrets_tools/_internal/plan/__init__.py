"""What a deploy would change, against what runs."""
