"""cfn-lint rules. Load them with `cfn-lint -a pinned_secrets_tools.lint`."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets_tools._internal.templates.lint import MacroRefusals as MacroRefusals
from pinned_secrets_tools._internal.templates.lint import UnpinnedSecrets as UnpinnedSecrets

_serve(__name__)
