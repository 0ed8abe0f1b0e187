"""Pinning a reference to a declared secret to that resource's `Version`, which after a rollback isn't the latest."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.macro.declared import declared_secrets
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Writers
from pinned_secrets._internal.template.branches import Guards, call, section
from pinned_secrets._internal.template.ordering import Graph
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import Choice, Opaque, Piece, Text, flatten, rebuild, settle, sketch

_MOST_CONDITIONS = 6


class DeclaredVersions:
    """Writes `ValueFrom: name:<GetAtt Version>`.

    A stack's parameters can change without the macro running again. So where they decide whether a reference means a
    declared secret, the version stands under a condition. Without a version, the resource pins the latest.
    """

    def __init__(self, template: dict[str, Any], scope: Scope) -> None:
        self._secrets, self._scope = declared_secrets(template), scope
        self._resources = {name: each for name, each in template["Resources"].items() if isinstance(each, dict)}
        self._writers, self._graph = Writers(template, scope), Graph(self._resources)

    def pin(self, uses: Iterable[Use]) -> None:
        for use in uses if self._secrets else ():
            if not use.pinned or not self._candidates(use):
                continue
            if suffix := self._suffix(use, use.place.guards):
                use.entry["ValueFrom"] = rebuild(settle((*use.text, *suffix), {}))
            if written_at := self._written_at((*use.text, *suffix)):
                use.entry["WrittenAt"] = rebuild(written_at)
            use.declared_by = self._declarer(self._in_this_deploy((*use.text, *suffix), use.place.guards))

    def _written_at(self, text: Text) -> Text:
        """The time of the `Version` in the text. A name that is declared anew starts at 1 again, with a new value."""
        found: list[Piece] = []
        for piece in text:
            if not isinstance(piece, Choice):
                if secret := self._declarer((piece,)):
                    found.append(Opaque({"Fn::GetAtt": [secret, "WrittenAt"]}))
            elif any(branches := (self._written_at(piece.yes), self._written_at(piece.no))):
                found.append(Choice(piece.condition, *branches))
        return tuple(found)

    def _suffix(self, use: Use, guards: Guards) -> Text:
        """What to put after the name, in each of its branches."""
        text = settle(use.text, dict(guards))
        choice = next((piece for piece in text if isinstance(piece, Choice)), None)
        if choice and len(guards) - len(use.place.guards) < _MOST_CONDITIONS:
            yes, no = (self._suffix(use, (*guards, (choice.condition, outcome))) for outcome in (True, False))
            return yes if yes == no else (Choice(choice.condition, yes, no),)
        suffix: Text = ()
        if ":" not in sketch(text, self._scope)[0].rpartition(":parameter")[2]:
            for secret, certain in self._candidates(replace(use, text=text)):
                tests = self._tests(text, secret, guards, certain=certain)
                version: Text = (":", Opaque({"Fn::GetAtt": [secret, "Version"]}))
                if tests == []:
                    return version
                if tests:
                    for condition in tests:
                        version = (Choice(condition, version, ()),)
                    suffix += version
        return suffix

    def _candidates(self, use: Use) -> list[tuple[str, bool]]:
        """Each declared secret that it may mean, and whether it certainly does. None of them would close a cycle."""
        written = self._writers.of(use)
        return [
            (each, each in written.certain)
            for each in (*written.certain, *written.possible)
            if each in self._secrets and use.definition not in self._graph.upstream(each)
        ]

    def _tests(self, text: Text, secret: str, guards: Guards, *, certain: bool) -> list[str] | None:
        """The conditions under which the text names that secret, or `None` if no condition can tell."""
        resource, name = self._secrets[secret], _without_arn(text)
        if rebuild(name) in ({"Ref": secret}, *_get_att(secret, "Arn")):
            return []
        condition = resource.get("Condition")
        tests = [condition] if isinstance(condition, str) and (condition, True) not in guards else []
        declared = settle(flatten(section(resource, "Properties").get("Name", ""), self._scope), dict(guards))
        if certain:
            return [*tests, *self._as_they_are(referenced(rebuild(name)) ^ referenced(rebuild(declared)))]
        if name == declared:
            return tests
        vague = not any(isinstance(piece, str) and piece.strip("/") for piece in name)
        if vague or not all(map(self._fits_in_condition, (*name, *declared))):
            return None
        return [*tests, self._scope.add_condition({"Fn::Equals": [rebuild(name), rebuild(declared)]})]

    def _as_they_are(self, names: set[str]) -> list[str]:
        """Conditions that hold while the parameters among those names keep their values."""
        values = {each: self._scope.text({"Ref": each}) for each in sorted(names & self._scope.parameters.keys())}
        tests = ({"Fn::Equals": [{"Ref": each}, value]} for each, value in values.items() if value is not None)
        return [self._scope.add_condition(test) for test in tests]

    def _fits_in_condition(self, piece: Piece) -> bool:
        if not isinstance(piece, Opaque):
            return isinstance(piece, str) and "{" not in piece
        return call(piece.node)[0] in ("Ref", "Fn::FindInMap") and not referenced(piece.node) & self._resources.keys()

    def _in_this_deploy(self, text: Text, guards: Guards) -> Text:
        conditions = referenced(rebuild(text), by="Fn::If")
        known = {name: outcome for name in conditions if (outcome := self._scope.condition(name)) is not None}
        return settle(text, known | dict(guards))

    def _declarer(self, text: Text) -> str:
        """The declared secret whose `Version` the text ends in."""
        last = rebuild(text[-1:])
        return next((each for each in referenced(last) & self._secrets.keys() if last in _get_att(each, "Version")), "")


def _get_att(resource: str, attribute: str) -> list[Any]:
    """Both ways to write it."""
    return [{"Fn::GetAtt": [resource, attribute]}, {"Fn::GetAtt": f"{resource}.{attribute}"}]


def _without_arn(text: Text) -> Text:
    for index, piece in enumerate(text):
        if isinstance(piece, str) and ":parameter" in piece:
            return settle((piece.partition(":parameter")[2], *text[index + 1 :]), {})
    return text
