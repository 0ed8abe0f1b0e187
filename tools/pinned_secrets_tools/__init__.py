"""The command line, the cfn-lint rules and the demo. None of this goes into the Lambda layer."""

import pinned_secrets  # noqa: F401  It serves this package's released names too.
