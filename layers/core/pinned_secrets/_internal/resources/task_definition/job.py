"""What the stages that read and write secrets need, in a deploy and in a repin alike."""

from typing import Any, Protocol

from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.stored.snapshots import Owner


class Job(Protocol):
    """Work on behalf of one resource."""

    @property
    def aws(self) -> Aws: ...

    @property
    def config(self) -> Config: ...

    @property
    def owner(self) -> Owner: ...

    def log(self, message: str, **fields: Any) -> None: ...
