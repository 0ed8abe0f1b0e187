"""What metadata decides about a task definition. It knows no CloudFormation event, and reads no value.

The deploy and the command line share these rules. Both call `read_spec` and `preflight`. The deploy then gives `decide`
the values that it has read, and `forecast` gives it what metadata tells of them.
"""

from pinned_secrets._internal.preflight.findings import Findings, preflight
from pinned_secrets._internal.preflight.forecast import forecast
from pinned_secrets._internal.preflight.plan import Plan, decide
from pinned_secrets._internal.preflight.spec import TaskSpec, read_spec

__all__ = ["Findings", "Plan", "TaskSpec", "decide", "forecast", "preflight", "read_spec"]
