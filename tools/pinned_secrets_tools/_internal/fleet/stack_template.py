"""Fetching the template that a deployed stack or a change set holds."""

import json
from typing import Any

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.template.branches import section


def processed_template(aws: Aws, stack: str, change_set_id: str = "") -> dict[str, Any]:
    """After its transforms. It is JSON, unless the template has no transform."""
    text = cloudformation.template_text(aws, "Processed", stack, change_set_id)
    try:
        return section(json.loads(text))
    except ValueError:
        from cfnlint.decode import decode_str

        from pinned_secrets_tools._internal.templates.template_file import plain

        return section(plain(decode_str(text)[0]))
