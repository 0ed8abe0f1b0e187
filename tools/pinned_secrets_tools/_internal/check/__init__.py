"""A deploy, rehearsed from a template and metadata. The rules are the layer's: this package only supplies the facts."""
