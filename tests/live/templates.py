"""What the live suite deploys. No role in it may read anything but the suite's own parameters."""

from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets._internal.model.names import NAMESPACE_TAG

IMAGE = "busybox:1.36.1"
PRINT_HASH = 'printf %s "$SECRET" | sha256sum'


def ref(name):
    return {"Ref": name}


def arn(name):
    return {"Fn::GetAtt": [name, "Arn"]}


def resource(kind, **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties}


def template(resources, **outputs):
    return {"Resources": resources, "Outputs": {name: {"Value": value} for name, value in outputs.items()}}


def allow(action, target):
    return {"Effect": "Allow", "Action": action, "Resource": target}


ACCOUNT = {"AWS": {"Fn::Sub": "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}}
TASKS, LAMBDA = {"Service": "ecs-tasks.amazonaws.com"}, {"Service": "lambda.amazonaws.com"}


def trusting(principal):
    return {"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}


def namespace(value):
    """A role's tags. The key's policy goes by this one."""
    return [{"Key": NAMESPACE_TAG, "Value": value}]


def role(principal, *statements, **more):
    trust = policy_of(trusting(principal))
    rights = [{"PolicyName": "live", "PolicyDocument": policy_of(*statements)}]
    return resource("IAM::Role", AssumeRolePolicyDocument=trust, Policies=rights, **more)


def roles(**resources):
    """A template that gives each one's ARN as an output."""
    return template(resources, **{name: arn(name) for name in resources})


def function(code, role_id, **more):
    source = {"ZipFile": code}
    return resource(
        "Lambda::Function", Runtime="python3.13", Handler="index.handler", Code=source, Role=arn(role_id), **more
    )


def base():
    """A public subnet with no way in, a cluster, a log group and a customer managed key."""
    routes, vpc = {"RouteTableId": ref("Routes")}, {"VpcId": ref("Vpc")}
    route = resource("EC2::Route", DestinationCidrBlock="0.0.0.0/0", GatewayId=ref("Gateway"), **routes)
    resources = {
        "Vpc": resource("EC2::VPC", CidrBlock="10.0.0.0/24"),
        "Subnet": resource("EC2::Subnet", CidrBlock="10.0.0.0/24", **vpc),
        "Gateway": resource("EC2::InternetGateway"),
        "Attachment": resource("EC2::VPCGatewayAttachment", InternetGatewayId=ref("Gateway"), **vpc),
        "Routes": resource("EC2::RouteTable", **vpc),
        "Route": {**route, "DependsOn": "Attachment"},
        "Association": resource("EC2::SubnetRouteTableAssociation", SubnetId=ref("Subnet"), **routes),
        "Cluster": resource("ECS::Cluster"),
        "Logs": resource("Logs::LogGroup", RetentionInDays=1),
        "Key": resource(
            "KMS::Key", PendingWindowInDays=7, KeyPolicy=policy_of({**allow("kms:*", "*"), "Principal": ACCOUNT})
        ),
    }
    return template(
        resources, Subnet=ref("Subnet"), Cluster=ref("Cluster"), Logs=ref("Logs"), LogsArn=arn("Logs"), Key=arn("Key")
    )


def task(box, family, rights, **container):
    """A Fargate task that prints the hash of its variable SECRET."""
    options = {"awslogs-group": box.base["Logs"], "awslogs-region": box.home.region, "awslogs-stream-prefix": "live"}
    logging = {"LogDriver": "awslogs", "Options": options}
    command = ["sh", "-c", PRINT_HASH]
    resources = {
        "Role": role(TASKS, allow(["logs:CreateLogStream", "logs:PutLogEvents"], box.base["LogsArn"]), *rights),
        "Task": resource(
            "ECS::TaskDefinition",
            Family=family,
            RequiresCompatibilities=["FARGATE"],
            NetworkMode="awsvpc",
            Cpu="256",
            Memory="512",
            ExecutionRoleArn=arn("Role"),
            ContainerDefinitions=[
                {"Name": "main", "Image": IMAGE, "Command": command, "LogConfiguration": logging, **container}
            ],
        ),
    }
    return template(resources, Revision=ref("Task"), Role=arn("Role"))


def with_service(box, stack, written):
    """It has the stack's name, and starts no task of its own."""
    service = resource(
        "ECS::Service",
        ServiceName=stack.name,
        Cluster=box.base["Cluster"],
        TaskDefinition=ref("Task"),
        LaunchType="FARGATE",
        DesiredCount=0,
        NetworkConfiguration={"AwsvpcConfiguration": {"Subnets": [box.base["Subnet"]]}},
    )
    return {**written, "Resources": {**written["Resources"], "Service": service}}


def pinned(box, stack, value_from, rights=None):
    """In the form that works whenever CloudFormation looks for secure references."""
    secrets = [{"Name": "SECRET", "ValueFrom": value_from}]
    return {"Transform": box.macro, **task(box, stack.name, [box.read] if rights is None else rights, Secrets=secrets)}


def pinning_all(box, stack, value_from, rights=None):
    """For a `ValueFrom` that names no version."""
    return {**pinned(box, stack, value_from, rights), "Metadata": {"PinnedSecrets": {"PinAll": True}}}


def referring(box, stack, value):
    """`value` is text with dynamic references in it."""
    variables = [{"Name": "SECRET", "Value": value}]
    return {"Transform": box.macro, **task(box, stack.name, [box.read], Environment=variables)}


def secure(name):
    return f"{{{{resolve:ssm-secure:{name}}}}}"
