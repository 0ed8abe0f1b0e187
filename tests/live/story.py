"""The product's promises, each ending in a real task."""

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.model.onboarding import namespace_arn
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from tests.live import templates
from tests.live.observe import (
    Row,
    deployed_task_receives,
    ending,
    events_sent,
    existing,
    logged,
    refusal_naming,
    role_reads,
    service_receives,
    share,
    snapshots_of,
    task_receives,
)
from tests.live.sandbox import LISTING_SECONDS
from tests.live.stacks import succeeded
from tests.live.templates import ACCOUNT, allow, namespace, pinned, pinning_all, role, with_service


def essentials(box):
    """Does the snapshot key's policy admit the execution role, and refuse another namespace?

    Everything hangs on that. It also asks whether the macro runs before CloudFormation refuses `ssm-secure` in a
    container, which references in `Environment` need.
    """
    stack, first = box.stack("essentials"), box.parameter("essentials")
    written = _with_neighbours(box, templates.referring(box, stack, templates.secure(first)))
    outcome = stack.deploy(written)
    yield Row("A change set with `ssm-secure` in Environment", "CREATE_COMPLETE", ending(outcome))
    if outcome.status != "CREATE_COMPLETE":  # The other form can still answer the other questions.
        stack = box.stack("value-from")
        outcome = stack.deploy(_with_neighbours(box, pinned(box, stack, first)))
    outputs = succeeded(outcome)
    box.parameter("essentials")
    yield Row("After a rotation, its task gets", "essentials:1", task_receives(box, outputs["Revision"]))

    (snapshot,) = snapshots_of(box, outputs["Revision"])
    twin, outsider = outputs["Twin"], outputs["Outsider"]
    yield Row("A role with the same namespace reads the snapshot", "allowed", role_reads(box, twin, snapshot))
    undecrypted = role_reads(box, outsider, snapshot, decrypt=False)
    yield Row("A role with another namespace fetches it undecrypted", "allowed", undecrypted)
    yield Row("That role decrypts it", "refused by KMS", role_reads(box, outsider, snapshot))


def _with_neighbours(box, written):
    """Two more roles, which differ only in their tag. Their own policies let both decrypt the task's snapshots."""
    rights = allow(
        ["ssm:GetParameters", "kms:Decrypt"], [namespace_arn(box.home, box.name), box.provider["SnapshotKeyArn"]]
    )
    written["Resources"]["Role"]["Properties"]["Tags"] = namespace(box.name)
    neighbours = templates.roles(
        Twin=role(ACCOUNT, rights, Tags=namespace(box.name)),
        Outsider=role(ACCOUNT, rights, Tags=namespace(f"{box.name}-other")),
    )
    return written | {part: written[part] | neighbours[part] for part in neighbours}


def rotation(box):
    """Each revision keeps its value, and deleting the stack deletes its snapshots."""
    stack = box.stack("rotation")
    old = succeeded(stack.deploy(pinned(box, stack, box.parameter("rotation"))))["Revision"]
    new = succeeded(stack.deploy(pinned(box, stack, box.parameter("rotation"))))["Revision"]
    box.parameter("rotation")

    yield Row("After two rotations, the first revision gets", "rotation:1", task_receives(box, old))
    yield Row("The second revision gets", "rotation:2", task_receives(box, new))
    names = snapshots_of(box, old, new)
    yield Row("Their snapshots that exist", "2 of 2", existing(box, names))
    succeeded(stack.delete())
    yield Row("Those left after the stack is deleted", "0 of 2", existing(box, names, patience=LISTING_SECONDS))


def denied_role(box):
    """A deploy stops, and names the right, if the role can't read the secret."""
    stack, secret = box.stack("denied"), box.parameter("denied")
    succeeded(stack.deploy(pinned(box, stack, secret)))

    refused = refusal_naming(stack.deploy(pinned(box, stack, secret, rights=[])), "ssm:GetParameters")

    yield Row("A deploy that takes the role's right away", "rolled back, saying `ssm:GetParameters`", refused)


def customer_key(box):
    """A deploy stops, and names the right, if the role can't decrypt the secret."""
    without, secret = box.stack("no-key"), box.parameter("key", KeyId=box.base["Key"])
    refused = refusal_naming(without.deploy(pinned(box, without, secret)), "kms:Decrypt")
    yield Row("A customer managed key that the role can't use", "rolled back, saying `kms:Decrypt`", refused)

    stack = box.stack("key")
    written = pinned(box, stack, secret, [box.read, allow("kms:Decrypt", box.base["Key"])])
    yield Row("With kms:Decrypt, the task gets", "key:1", deployed_task_receives(box, lambda: stack.deploy(written)))


def rollback(box):
    """CloudFormation's rollback and `pinned-secrets rollback` each bring back the earlier value.

    It also asks whether a rollback sends an Update or only a Delete, which are both handled, and whether the evidence
    against late events holds: the resource in progress in the stack's events, the time in the signed URL, and
    `LastUpdatedTime`.
    """
    stack = box.stack("rollback")

    def rotated():
        return with_service(box, stack, pinned(box, stack, box.parameter("rollback")))

    succeeded(stack.deploy(rotated()))
    before = succeeded(stack.deploy(rotated()))["Revision"]
    outcome = stack.deploy(with_failing_resource(rotated(), after="Service"))
    after = cloudformation.physical_id(box.aws, stack.id, "TaskPinned")
    yield Row("An update in which a later resource fails", "UPDATE_ROLLBACK_COMPLETE", outcome.status)
    abandoned = ecs.describe(box.aws, f"{stack.name}:3")
    yield Row(
        "The revision that it registered is", "INACTIVE", abandoned.definition["status"] if abandoned else "absent"
    )
    yield Row("The stack then names", "the same revision", "the same revision" if after == before else str(after))
    yield Row("The service's revision gets", "rollback:2", service_receives(box, stack))
    yield Row("Events of that create, update and failed update", None, events_sent(box, stack, until="Delete"))
    looks = logged(box, stack, "Looked at the stack")
    yield Row("Those that the stack's events showed as awaited", "all", share(looks, "vouched"))
    yield Row("Those whose URL says when it was signed", None, share(looks, "signed"))
    delay = (cloudformation.stack(box.aws, stack.id).last_update - looks[-1]["began"]) // 1000
    yield Row("LastUpdatedTime, in seconds after the failed update began", None, str(delay))

    box.command("rollback", "--cluster", box.base["Cluster"], "--service", stack.name, "--yes")
    yield Row("After `pinned-secrets rollback`, it gets", "rollback:1", service_receives(box, stack))


def adoption(box):
    """A stack that was deployed without the macro can start to use it."""
    stack, name = box.stack("adoption"), box.parameter("adoption").partition(":")[0]
    adopted = pinning_all(box, stack, name)
    native = succeeded(stack.deploy({key: adopted[key] for key in ("Resources", "Outputs")}))["Revision"]

    revision = succeeded(stack.deploy(adopted))["Revision"]
    box.parameter("adoption")

    yield Row("After adoption with PinAll and a rotation, a task gets", "adoption:1", task_receives(box, revision))
    yield Row("The native revision is", "INACTIVE", ecs.describe(box.aws, native).definition["status"])


CHECKS = (essentials, rotation, denied_role, customer_key, rollback, adoption)
