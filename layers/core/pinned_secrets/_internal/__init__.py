"""All the layer's code. Nothing in here is public: `_compat` serves the names that are."""
