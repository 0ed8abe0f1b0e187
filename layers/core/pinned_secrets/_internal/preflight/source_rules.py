"""The rules for one binding's sources: whether the provider may pin them, and whether the role can read them."""

from dataclasses import replace

from pinned_secrets._internal.access import Finding, Role, Verdict
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Parameter, Secret
from pinned_secrets._internal.preflight.bindings import Binding, Mode, Read
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector

UNREADABLE_BY_ID = "the role may not read it by its version id, as ECS would for a pin"
PIN_BY_ID = (
    "ECS fetches a pinned secret by its version id, with no stage. Allow that, or put the secret's ARN under Secrets "
    "without a version, to let it float."
)


def unless_rotating(binding: Binding, inspector: Inspector) -> Binding:
    """A rotation ends the old password, so `PinAll` must not pin a secret that rotates, or that may."""
    source = binding.reads[0].source
    if binding.mode is not Mode.PINNED_UNLESS_ROTATING or not isinstance(source, Secret):
        return binding
    try:
        found = inspector.secret(source)
    except AwsError as error:
        if error.transient:
            raise
        return binding.floating(f"{error.action} is refused, so it isn't known whether it rotates")
    return binding.floating("it rotates automatically") if found and found.rotates else binding


def with_owners_versions(binding: Binding, inspector: Inspector) -> Binding:
    """A pin that follows a parameter never takes a version that its owner has rolled back. Raises `Invalid`."""
    if binding.mode is Mode.FLOATING:
        return binding
    parts = (part if isinstance(part, str) else _owners_version(part, inspector) for part in binding.parts)
    return replace(binding, parts=tuple(parts))


def _owners_version(read: Read, inspector: Inspector) -> Read:
    source = read.source
    if not isinstance(source, Parameter) or read.fixed or source.selector != source.version or source.version == "1":
        return read
    try:
        rolled_back = inspector.rolled_back(source)
    except AwsError as error:
        if error.transient:
            raise
        return read
    if rolled_back is None:
        return read
    latest = inspector.parameters.get(source.arn)
    version = int(source.version) if source.version else latest.version if latest else None
    if version and not rolled_back.abandons(version):
        return read
    if version and not source.version:
        return replace(read, source=source.at(str(rolled_back.kept)), looked_up=rolled_back.written_at)
    raise Invalid(
        f"the stack that declares {source.name} has rolled version {version or rolled_back.last} back, to version "
        f"{rolled_back.kept}. Deploy the template again, so that the macro looks the version up, or name one in it.",
        code="rolled-back",
    )


def out_of_bounds(binding: Binding, provider: Config | None) -> str | None:
    if provider is None or binding.mode is Mode.FLOATING:
        return None
    for read in binding.reads:
        if not provider.allows_source(read.source):
            name = read.source.name
            return f"the provider may not pin {name}. Leave it floating, or add it to the provider's AllowedSources."
    return None


def access(binding: Binding, role: Role, inspector: Inspector) -> tuple[Binding, list[Finding]]:
    """The verdict on each call that is made for the binding. `PinAll` gives up a pin that the role couldn't read."""
    findings = [finding for read in binding.reads if (finding := inspector.judge(role, read.source))]
    pin = _native_pin(binding, inspector)
    if pin is None or any(finding.verdict is Verdict.DENY for finding in findings):
        return binding, findings
    by_id = inspector.judge(role, pin)
    if by_id is None:
        return binding, findings
    if by_id.verdict is not Verdict.DENY:
        return binding, [*findings, by_id]
    if binding.mode is Mode.PINNED_UNLESS_ROTATING:
        return binding.floating(UNREADABLE_BY_ID), findings
    return binding, [replace(by_id, fix=f"{by_id.fix}\n{PIN_BY_ID}")]


def exact_version(secret: Secret, arn: str, version: str) -> Secret:
    """As it is registered: the complete ARN, the JSON key and the version id."""
    return Secret(Location.of(arn), arn, secret.key, version=version)


def _native_pin(binding: Binding, inspector: Inspector) -> Secret | None:
    """What will be registered for a whole Secrets Manager value that doesn't yet name its version."""
    source = binding.reads[0].source
    if binding.mode is Mode.FLOATING or binding.copied or not isinstance(source, Secret) or source.version:
        return None
    try:
        found = inspector.secret(source)
    except AwsError:
        return None
    version = found and found.stages.get(source.stage or "AWSCURRENT")
    return exact_version(source, found.arn, version) if found and version else None
