"""All the tools' code. Nothing in here is public: `pinned_secrets._compat` serves the names that are."""
