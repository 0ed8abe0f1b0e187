"""Applying the deploy's rules to a task definition."""

from pinned_secrets._compat import serve as _serve
from pinned_secrets._internal.preflight import Findings as Findings
from pinned_secrets._internal.preflight import Plan as Plan
from pinned_secrets._internal.preflight import TaskSpec as TaskSpec
from pinned_secrets._internal.preflight import decide as decide
from pinned_secrets._internal.preflight import forecast as forecast
from pinned_secrets._internal.preflight import preflight as preflight
from pinned_secrets._internal.preflight import read_spec as read_spec

_serve(__name__)
