"""Deciding what to register, and which snapshots that takes. No AWS."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.bindings import Binding, Mode
from pinned_secrets._internal.preflight.findings import Findings
from pinned_secrets._internal.preflight.held import Held, latest_origin
from pinned_secrets._internal.preflight.pins import Chooser, Pin, Snapshot
from pinned_secrets._internal.preflight.pull_rules import ImagePins
from pinned_secrets._internal.preflight.spec import TaskSpec, oversize, with_secrets
from pinned_secrets._internal.stored.snapshots import Origin


@dataclass(frozen=True)
class Plan:
    """What a deploy registers and writes. It is of no use if there are problems."""

    request: dict[str, Any]
    bindings: Mapping[Path, Binding]
    pins: Mapping[Path, Pin]
    """A binding that floats, or that is refused, has none."""
    tag_notes: tuple[str, ...]
    """The tags that its images were pinned from."""
    problems: tuple[Problem, ...]

    @property
    def snapshots(self) -> dict[Path, Snapshot]:
        return {path: pin for path, pin in self.pins.items() if isinstance(pin, Snapshot)}

    def origins(self, path: Path) -> tuple[Origin, ...]:
        """The exact versions that a pinned variable is made of."""
        pin = self.pins[path]
        return pin.origins if isinstance(pin, Snapshot) else (Origin(pin),)


def decide(
    spec: TaskSpec,
    findings: Findings,
    bindings: Mapping[Path, Binding],
    values: Mapping[Source, Value],
    held: Held,
    revocations: Mapping[str, int],
    images: ImagePins,
) -> Plan:
    """`values` has what exists of those bindings' sources, and `revocations` the markers on their `pinned_versions`."""
    chooser = Chooser(spec.home, findings.folder, values, held, revocations)
    pins, problems = {}, []
    for path, binding in bindings.items():
        try:
            if pin := chooser.pin(binding):
                pins[path] = pin
        except Invalid as error:
            problems.append(error.at(binding.where))
    value_from = {
        path: pin.parameter.arn if isinstance(pin, Snapshot) else pin.value_from() for path, pin in pins.items()
    }
    request = with_secrets(spec.request, value_from)
    request.update(findings.roles)
    for number, image in images.images.items():
        request["containerDefinitions"][number]["image"] = image
    return Plan(request, bindings, pins, images.tag_notes, (*problems, *images.problems, *oversize(request, spec.name)))


def pinned_versions(bindings: Iterable[Binding], values: Mapping[Source, Value]) -> set[Source]:
    pinned = (binding for binding in bindings if binding.mode is not Mode.FLOATING)
    return {latest_origin(read.source, values).source for binding in pinned for read in binding.reads}
