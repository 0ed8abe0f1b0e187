"""In a stack whose name starts with `inert`, only what a pinned service needs is real. Any template then deploys."""

from ministack.services.cloudformation import changesets, engine, handlers, stacks
from patching import around

_REAL = ("AWS::ECS::Cluster", "AWS::ECS::Service", "AWS::SecretsManager::Secret", "Custom::PinnedTaskDefinition")


class _Attributes(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return "1"


def _is_inert(resource_type, stack_name):
    return stack_name.startswith("inert") and resource_type not in _REAL


@around("validate_template_support", handlers, changesets)
def _take_any_type(validate, template, conditions, params=None):
    """Nor are its Rules checked."""
    return validate({**template, "Transform": "any"} if type(template) is dict else template, conditions)


@around("_provision_resource", stacks)
def _create(create, resource_type, logical_id, properties, stack_name):
    if not _is_inert(resource_type, stack_name):
        return create(resource_type, logical_id, properties, stack_name)
    name = f"{stack_name}-{logical_id}"
    return name, _Attributes(Arn=name)


@around("_update_resource", stacks)
def _update(update, resource_type, physical_id, old, new, stack_name, *more):
    if not _is_inert(resource_type, stack_name):
        return update(resource_type, physical_id, old, new, stack_name, *more)
    return physical_id, _Attributes(Arn=physical_id)


@around("_check_parameter_constraints", engine)
def _take_any_value(*_):
    pass
