"""CloudFormation's evaluation of a template, written apart from the macro's own, which it judges."""

import re

ABSENT = object()
PSEUDO = {
    "AWS::AccountId": "123456789012",
    "AWS::NoValue": ABSENT,
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::StackId": "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/0000-1111",
    "AWS::StackName": "shop",
}


class Evaluator:
    """Scalars come out as strings, as a custom resource receives them."""

    def __init__(self, template, parameters=None, attributes=None):
        self.template, self.parameters, self.attributes = template, parameters or {}, attributes or {}

    def value(self, node):
        if isinstance(node, list):
            return [each for each in map(self.value, node) if each is not ABSENT]
        if not isinstance(node, dict):
            return str(node).lower() if isinstance(node, bool) else str(node)
        name = next(iter(node), "")
        if len(node) == 1 and (name == "Ref" or name.startswith("Fn::")):
            return getattr(self, "_" + name.removeprefix("Fn::").lower())(node[name])
        return {key: each for key, item in node.items() if (each := self.value(item)) is not ABSENT}

    def condition(self, node):
        if isinstance(node, str):
            return self.condition(self.template["Conditions"][node])
        ((name, argument),) = node.items()
        if name == "Condition":
            return self.condition(argument)
        if name == "Fn::Equals":
            return self.value(argument[0]) == self.value(argument[1])
        outcomes = [self.condition(each) for each in argument]
        return {"Fn::And": all(outcomes), "Fn::Or": any(outcomes), "Fn::Not": not outcomes[0]}[name]

    def _ref(self, name):
        if name in PSEUDO:
            return PSEUDO[name]
        if name not in self.template.get("Parameters", {}):
            return self._getatt([name])
        declared = self.template["Parameters"][name]
        value = str(self.parameters[name] if name in self.parameters else declared["Default"])
        return value.split(",") if "List" in declared["Type"] else value

    def _getatt(self, argument):
        parts = argument.split(".") if isinstance(argument, str) else argument
        resource = self.template["Resources"][parts[0]]
        assert "Condition" not in resource or self.condition(resource["Condition"]), f"{parts[0]} doesn't exist"
        return self.attributes.get(".".join(parts), "-".join(parts))

    def _if(self, argument):
        return self.value(argument[1] if self.condition(argument[0]) else argument[2])

    def _join(self, argument):
        return argument[0].join(self.value(argument[1]))

    def _sub(self, argument):
        text, variables = (argument, {}) if isinstance(argument, str) else argument

        def fill(match):
            name = match[1]
            if name.startswith("!"):
                return "${" + name[1:] + "}"
            found = (
                self.value(variables[name])
                if name in variables
                else self._getatt(name)
                if "." in name
                else self._ref(name)
            )
            return "" if found is ABSENT else found

        return re.sub(r"\$\{(.*?)\}", fill, text)

    def _findinmap(self, argument):
        found = self.template["Mappings"]
        try:
            for key in argument[:3]:
                found = found[self.value(key)]
        except KeyError:
            if len(argument) == 3:
                raise
            found = argument[3]["DefaultValue"]
        return self.value(found)

    def _select(self, argument):
        return self.value(argument[1])[int(argument[0])]

    def _split(self, argument):
        return self.value(argument[1]).split(argument[0])

    def _importvalue(self, name):
        return f"imported-{self.value(name)}"
