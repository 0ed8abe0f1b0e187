"""Answering CloudFormation for a custom resource."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.resources.reply import Answer as Answer
from pinned_secrets._internal.resources.reply import ResourceType as ResourceType
from pinned_secrets._internal.resources.reply import reply_body as reply_body
from pinned_secrets._internal.resources.reply import serve as serve

_serve(__name__)
