"""Released functions and classes that the product itself no longer has. The table of released names leads here."""
