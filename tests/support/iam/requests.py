"""The requests that IAM decides for a call. A new call usually needs no entry here, or one line in `RESOURCES`."""

from dataclasses import dataclass

from tests.support.iam import resources
from tests.support.iam.evaluator import Request
from tests.support.iam.resources import Resource
from tests.support.provider import HOME

ECS_TASKS = "ecs-tasks.amazonaws.com"


@dataclass(frozen=True)
class Asked:
    """A call, with what the account knows and moto doesn't. `asked["Name"]` is a parameter, or None."""

    action: str
    parameters: dict
    region: str
    named_policies: dict
    version_keys: dict

    def __getitem__(self, name):
        return self.parameters.get(name)

    @property
    def service(self):
        return self.action.partition(":")[0]

    def arn(self, kind, name, within=""):
        """`name` may be an ARN already."""
        path = "/".join(filter(None, (kind, within, name)))
        return name if name.startswith("arn:") else f"arn:aws:{self.service}:{self.region}:{HOME.account}:{path}"

    def in_cluster(self, kind, names):
        return [self.arn(kind, name, (self["cluster"] or "default").rpartition("/")[2]) for name in names]


def _parameters(call):
    names = call["Names"] or filter(None, [call["Name"] or call["ResourceId"] or call["Path"]])
    return [resources.parameter(call.region, name) for name in names]


def _secrets(call):
    names = filter(None, [call["SecretId"] or call["Name"]])
    return [resources.secret(call.region, name, call.named_policies) for name in names]


def _keys(call):
    # moto's ciphertext starts with its key's id.
    name = call["KeyId"] or (call["CiphertextBlob"] or b"")[:36].decode(errors="replace")
    return [resources.key(call.region, name)]


def _repositories(call):
    names = call["repositoryNames"] or filter(None, [call["repositoryName"]])
    return [resources.repository(call.region, name, call["registryId"] or HOME.account) for name in names]


def _stacks(call):
    name = call["StackName"]
    return name and [name if name.startswith("arn:") else call.arn("stack", "id", within=name)]


def _rules(call):
    bus = (call["EventBusName"] or "default").rpartition("/")[2]
    return [call.arn("rule", call["Rule"] or call["Name"], within="" if bus == "default" else bus)]


def _layer_versions(call):
    return [call.arn("", f"layer:{call['LayerName']}:{call['VersionNumber']}")]


def _any_arns(call):
    values = (each for value in call.parameters.values() for each in (value if isinstance(value, list) else [value]))
    return [each for each in values if isinstance(each, str) and each.startswith(f"arn:aws:{call.service}:")]


# What a call is made on, by action or else by service: ARNs, or Resources where they have a policy or tags. For any
# other call it is the service's own ARNs among the parameters. With none it is `*`, which only `Resource: "*"` allows.
# The evaluator knows which actions take no resource, such as events:ListRules, and asks for `*` whatever stands here.
RESOURCES = {
    "cloudformation": _stacks,
    "ecr": _repositories,
    "ecs:DescribeServices": lambda call: call.in_cluster("service", call["services"]),
    "ecs:DescribeTasks": lambda call: call.in_cluster("task", call["tasks"]),
    "ecs:ListServiceDeployments": lambda call: call.in_cluster("service", [call["service"]]),
    "ecs:ListTasks": lambda call: [],
    "ecs:RegisterTaskDefinition": lambda call: [call.arn("task-definition", f"{call['family']}:1")],
    "ecs:UpdateService": lambda call: call.in_cluster("service", [call["service"]]),
    "events:DescribeRule": _rules,
    "events:ListTargetsByRule": _rules,
    "iam": lambda call: [resources.role_arn(call["RoleName"])] if call["RoleName"] else _any_arns(call),
    "kms": _keys,
    "lambda": lambda call: call["FunctionName"] and [call.arn("", f"function:{call['FunctionName'].split(':')[-1]}")],
    "lambda:DeleteLayerVersion": _layer_versions,
    "lambda:GetLayerVersion": _layer_versions,
    "pipes:DescribePipe": lambda call: [call.arn("pipe", call["Name"])],
    "s3": lambda call: call["Bucket"] and ["/".join(filter(None, (f"arn:aws:s3:::{call['Bucket']}", call["Key"])))],
    "scheduler:GetSchedule": lambda call: [call.arn("schedule", call["Name"], call["GroupName"] or "default")],
    "secretsmanager": _secrets,
    "ssm": _parameters,
    "sts:AssumeRole": lambda call: [resources.trusting(call["RoleArn"])],
}

# Calls that IAM knows by another name.
ACTIONS = {
    "lambda:Invoke": "lambda:InvokeFunction",
    "s3:GetPublicAccessBlock": "s3:GetBucketPublicAccessBlock",
    "s3:PutPublicAccessBlock": "s3:PutBucketPublicAccessBlock",
    "s3:HeadBucket": "s3:ListBucket",
    "s3:HeadObject": "s3:GetObject",
    "s3:ListObjectsV2": "s3:ListBucket",
}

# The condition keys that come from a call's parameters, by action or else by service.
CONTEXT = {
    "ecs": lambda call: {"ecs:cluster": call["cluster"] and call.arn("cluster", call["cluster"])},
    "kms": lambda call: _encryption_context(call["EncryptionContext"] or {}),
    "secretsmanager": lambda call: {f"secretsmanager:{key}": call[key] for key in _SECRET_KEYS},
    "ssm:PutParameter": lambda call: {"ssm:Overwrite": str(bool(call["Overwrite"])).lower()},
    "sts:AssumeRole": lambda call: {
        "sts:RoleSessionName": call["RoleSessionName"],
        "sts:ExternalId": call["ExternalId"],
    },
}
_SECRET_KEYS = ("SecretId", "VersionId", "VersionStage")


def _read_parameters(call):
    for name in (call["Names"] or [call["Name"]]) if call["WithDecryption"] else ():
        found, arn = resources.stored_parameter(call.region, name), resources.parameter(call.region, name).arn
        if found and found.parameter_type == "SecureString":
            key = call.version_keys.get((arn, found.version), found.keyid)
            yield _through(call, "kms:Decrypt", key, PARAMETER_ARN=arn)


def _write_parameter(call):
    (target,) = _parameters(call)
    if call["Tags"]:
        yield Request("ssm:AddTagsToResource", target.arn, _request_tags(call))
    if call["Type"] == "SecureString":
        action = "kms:GenerateDataKey" if call["Tier"] == "Advanced" else "kms:Encrypt"
        yield _through(call, action, call["KeyId"], PARAMETER_ARN=target.arn)


def _read_secret(call):
    found, stage = resources.stored_secret(call.region, call["SecretId"]), call["VersionStage"] or "AWSCURRENT"
    for version, held in list(found.versions.items()) if found else ():
        if version == call["VersionId"] or (not call["VersionId"] and stage in held["version_stages"]):
            key = call.version_keys.get((found.arn, version), found.kms_key_id)
            yield _through(call, "kms:Decrypt", key, SecretARN=found.arn, SecretVersionId=version)


def _register(call):
    if call["tags"]:
        context = {"ecs:CreateAction": "RegisterTaskDefinition", **_request_tags(call)}
        yield Request("ecs:TagResource", *RESOURCES[call.action](call), context)
    yield from _passed([call["executionRoleArn"], call["taskRoleArn"]], ECS_TASKS)


def _switch(call):
    return _passed(resources.roles_of_revision(call.region, call["taskDefinition"] or ""), ECS_TASKS)


def _describe_stacks(call):
    return [] if call["StackName"] else [Request("cloudformation:ListStacks")]


# What else the caller must be allowed, since the service does it for them, by action or else by service.
ON_BEHALF = {
    "cloudformation": lambda call: _passed([call["RoleARN"]], "cloudformation.amazonaws.com"),
    "cloudformation:DescribeStacks": _describe_stacks,
    "ecs:RegisterTaskDefinition": _register,
    "ecs:UpdateService": _switch,
    "secretsmanager:GetSecretValue": _read_secret,
    "ssm:GetParameter": _read_parameters,
    "ssm:GetParameters": _read_parameters,
    "ssm:PutParameter": _write_parameter,
}


def requests(call):
    def entry(table, default):
        return table.get(call.action, table.get(call.service, default))(call)

    context = {key: value for key, value in entry(CONTEXT, lambda call: {}).items() if value} | _request_tags(call)
    for each in entry(RESOURCES, _any_arns) or ["*"]:
        yield _on(Resource(each) if isinstance(each, str) else each, ACTIONS.get(call.action, call.action), context)
    yield from filter(None, entry(ON_BEHALF, lambda call: ()))


def _on(resource, action, context):
    services = ("aws", action.partition(":")[0])
    tags = {f"{service}:ResourceTag/{key}": value for service in services for key, value in resource.tags.items()}
    return Request(action, resource.arn, {**tags, **resource.context, **context}, resource.policy)


def _through(call, action, key_name, **encryption):
    """The call to KMS that the service makes. None for a key that a test has only named."""
    if not key_name or "alias/aws/" in key_name:
        key = resources.aws_managed_key(call.region, call.service)
    elif resources.stored_key(call.region, key_name):
        key = resources.key(call.region, key_name)
    else:
        return None
    service = f"{call.service}.{call.region}.amazonaws.com"
    return _on(key, action, {"kms:ViaService": service, "aws:ViaAWSService": "true", **_encryption_context(encryption)})


def _encryption_context(pairs):
    keys = {"kms:EncryptionContextKeys": list(pairs)} if pairs else {}
    return keys | {f"kms:EncryptionContext:{key}": value for key, value in pairs.items()}


def _request_tags(call):
    given = call["Tags"] or call["tags"] or {}
    if isinstance(given, list):
        given = {tag.get("Key", tag.get("key")): tag.get("Value", tag.get("value", "")) for tag in given}
    keys = list(given) or call["TagKeys"] or call["tagKeys"]
    return {f"aws:RequestTag/{key}": value for key, value in given.items()} | ({"aws:TagKeys": keys} if keys else {})


def _passed(roles, service):
    return [
        Request("iam:PassRole", resources.role_arn(each), {"iam:PassedToService": service}) for each in roles if each
    ]
