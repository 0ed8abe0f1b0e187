"""The product's promises, each ending in a real task."""

from typer.testing import CliRunner

from pinned_secrets.aws import cloudformation, ecs
from pinned_secrets_tools.cli import app
from pinned_secrets_tools.demo.story import with_failing_resource
from tests.live import templates
from tests.live.observe import Row, events_sent, role_reads, task_receives
from tests.live.sandbox import Unexpected, succeeded
from tests.live.templates import allow, pinned, with_service


def rotation(box):
    stack = box.stack("rotation")
    old = succeeded(stack.deploy(pinned(box, stack, box.parameter("rotation"))))["Revision"]
    new = succeeded(stack.deploy(pinned(box, stack, box.parameter("rotation"))))["Revision"]
    box.parameter("rotation")

    yield Row("After two rotations, the first revision gets", "version 1", task_receives(box, old))
    yield Row("And the second", "version 2", task_receives(box, new))
    succeeded(stack.delete())
    for _ in box.aws.patiently(60):  # The listing lags.
        if not (left := box.snapshots(stack)):
            break
    yield Row("Snapshots left after the stack is deleted", "0", str(len(left)))


def denied_role(box):
    stack, secret = box.stack("denied"), box.parameter("denied")
    succeeded(stack.deploy(pinned(box, stack, secret)))

    outcome = stack.deploy(pinned(box, stack, secret, rights=[]))

    yield Row("A deploy that takes the role's right away", "UPDATE_ROLLBACK_COMPLETE", outcome.status)
    yield Row("Its message", "names ssm:GetParameters", _names(outcome.failure, "ssm:GetParameters"))


def customer_key(box):
    without, secret = box.stack("no-key"), box.parameter("key", KeyId=box.base["Key"])
    refused = without.deploy(pinned(box, without, secret))
    yield Row("A customer key that the role can't use", "names kms:Decrypt", _names(refused.failure, "kms:Decrypt"))

    stack = box.stack("key")
    outputs = succeeded(stack.deploy(pinned(box, stack, secret, [box.read, allow("kms:Decrypt", box.base["Key"])])))
    yield Row("With kms:Decrypt, the task gets", "version 1", task_receives(box, outputs["Revision"]))


def isolation(box):
    stack = box.stack("isolation")
    revision = succeeded(stack.deploy(pinned(box, stack, box.parameter("isolation"))))["Revision"]
    (snapshot,) = ecs.describe(box.aws, revision).snapshots
    rights = allow(["ssm:GetParameters", "kms:Decrypt"], [box.parameter_arn(snapshot), box.provider["SnapshotKeyArn"]])
    other = templates.template({"Role": templates.role(templates.ACCOUNT, rights)}, Role=templates.arn("Role"))

    role = succeeded(box.stack("outsider").deploy(other))["Role"]

    yield Row("Another role, with rights to a snapshot and its key", "refused", role_reads(box, role, snapshot))


def rollback(box):
    stack, cluster = box.stack("rollback"), box.base["Cluster"]

    def rotated():
        return with_service(box, pinned(box, stack, box.parameter("rollback")))

    def service_receives():
        return task_receives(box, next(ecs.services(box.aws, cluster, ["live"])).revision)

    succeeded(stack.deploy(rotated()))
    before = succeeded(stack.deploy(rotated()))["Revision"]
    outcome = stack.deploy(with_failing_resource(rotated(), after="Service"))
    after = cloudformation.physical_id(box.aws, stack.id, "TaskPinned")
    yield Row("An update in which a later resource fails", "UPDATE_ROLLBACK_COMPLETE", outcome.status)
    yield Row("The stack then names", "the same revision", "the same revision" if after == before else after)
    yield Row("The service's revision gets", "version 2", service_receives())
    yield Row("Events of that create, update and failed update", None, events_sent(box, stack, until="Delete"))

    command = ["rollback", "--cluster", cluster, "--service", "live", "--region", box.home.region, "--yes"]
    if (result := CliRunner().invoke(app, command, catch_exceptions=False)).exit_code:
        raise Unexpected(result.output)
    yield Row("After `pinned-secrets rollback`, it gets", "version 1", service_receives())


def adoption(box):
    stack, name = box.stack("adoption"), box.parameter("adoption").partition(":")[0]
    adopted = {**pinned(box, stack, name), "Metadata": {"PinnedSecrets": {"PinAll": True}}}
    native = succeeded(stack.deploy({key: adopted[key] for key in ("Resources", "Outputs")}))["Revision"]

    revision = succeeded(stack.deploy(adopted))["Revision"]
    box.parameter("adoption")

    yield Row("After adoption with PinAll and a rotation, a task gets", "version 1", task_receives(box, revision))
    yield Row("The native revision is", "INACTIVE", ecs.describe(box.aws, native).definition["status"])


def _names(message, action):
    return f"names {action}" if action in message else message or "no failure"


CHECKS = (rotation, denied_role, customer_key, isolation, rollback, adoption)
