"""Reading a YAML template that CloudFormation has accepted. Import it late: few stacks need PyYAML."""

import json
from typing import Any

import yaml


class _Loader(yaml.SafeLoader):
    """Knows the short forms of intrinsic functions, and leaves dates as text."""


def parse_yaml(text: str) -> Any:
    """As plain JSON data. `None` if it can't be read, as when CloudFormation has put a `?` for some character."""
    try:
        return json.loads(json.dumps(yaml.load(text, _Loader), default=str))
    except yaml.YAMLError:
        return None


def _function(loader: _Loader, name: str, node: yaml.Node) -> dict[str, Any]:
    argument: Any
    if isinstance(node, yaml.MappingNode):
        argument = loader.construct_mapping(node, deep=True)
    elif isinstance(node, yaml.SequenceNode):
        argument = loader.construct_sequence(node, deep=True)
    else:
        argument = node.value.split(".", 1) if name == "GetAtt" else node.value
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": argument}


_Loader.add_multi_constructor("!", _function)
for _kind in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda loader, node: node.value)
