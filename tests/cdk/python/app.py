"""A user's app. ../typescript/app.ts is the same app, and must give the same templates."""

from aws_cdk import App, CfnOutput, Stack, Tags
from aws_cdk import aws_applicationautoscaling as scaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_ecs_patterns as patterns
from aws_cdk import aws_rds as rds
from aws_cdk import aws_ssm as ssm
from pinned_secrets_cdk import GenerateOptions, PinnedSecret, PinnedSecrets, SecureString

app = App()
image = ecs.ContainerImage.from_registry("nginx:1.27.3")


def parameter(stack, name):
    return ssm.StringParameter.from_secure_string_parameter_attributes(stack, name, parameter_name=f"/shop/{name}")


def output(name, task):
    CfnOutput(task.stack, name, value=task.task_definition_arn)


def service_outputs(web):
    output("Revision", web.task_definition)
    CfnOutput(web.service.stack, "Cluster", value=web.cluster.cluster_name)
    CfnOutput(web.service.stack, "Service", value=web.service.service_name)


def service(stack):
    PinnedSecrets.enable(stack, exclude=["FLOATING"], keep_revisions=5)
    password = parameter(stack, "password")
    secrets = {
        "CURRENT": ecs.Secret.from_ssm_parameter(password),
        "FLOATING": ecs.Secret.from_ssm_parameter(password),
        "FIRST": PinnedSecret.from_ssm_parameter(password, 1),
    }
    options = patterns.ApplicationLoadBalancedTaskImageOptions(image=image, secrets=secrets)
    web = patterns.ApplicationLoadBalancedFargateService(stack, "Web", task_image_options=options)
    service_outputs(web)


def schedule(stack):
    secrets = {"CURRENT": ecs.Secret.from_ssm_parameter(parameter(stack, "password"))}
    report = patterns.ScheduledFargateTask(
        stack,
        "Report",
        schedule=scaling.Schedule.expression("rate(1 day)"),
        scheduled_fargate_task_image_options=patterns.ScheduledFargateTaskImageOptions(image=image, secrets=secrets),
    )
    PinnedSecrets.enable(report)
    output("Revision", report.task_definition)


def database(stack):
    instance = rds.DatabaseInstance(
        stack, "Orders", engine=rds.DatabaseInstanceEngine.POSTGRES, vpc=ec2.Vpc(stack, "Vpc"), storage_encrypted=True
    )
    instance.add_rotation_single_user()
    task = ecs.FargateTaskDefinition(stack, "Task")
    secrets = {
        "ROTATING": ecs.Secret.from_secrets_manager(instance.secret, "password"),
        "CURRENT": ecs.Secret.from_ssm_parameter(parameter(stack, "password")),
    }
    task.add_container("web", image=image, secrets=secrets)
    PinnedSecrets.enable(task)
    output("Revision", task)


def versions(stack):
    """No call to enable."""
    password = parameter(stack, "password")
    first, second = (PinnedSecret.from_ssm_parameter(password, version) for version in (1, 2))
    task = ecs.FargateTaskDefinition(stack, "Task")
    task.add_container(
        "web",
        image=image,
        secrets={"A": first, "B": second, "FLOATING": ecs.Secret.from_ssm_parameter(password)},
        logging=ecs.LogDrivers.splunk(url="https://splunk.example", secret_token=second),
    )
    task.add_container("sidecar", image=image).add_secret("A", second)
    other = ecs.FargateTaskDefinition(stack, "Other")
    other.add_container("web", image=image, secrets={"B": first})
    output("Revision", task)
    output("OtherRevision", other)


def declared(stack):
    key = SecureString(
        stack,
        "Key",
        parameter_name="/shop/session-key",
        generate=GenerateOptions(length=40, exclude_punctuation=True, serial=1),
        description="Signs cookies",
    )
    Tags.of(key).add("team", "shop")
    task = ecs.FargateTaskDefinition(stack, "Task")
    task.add_container("web", image=image, secrets={"KEY": key.secret})
    output("Revision", task)


def images(stack):
    options = patterns.ApplicationLoadBalancedTaskImageOptions(image=image)
    web = patterns.ApplicationLoadBalancedFargateService(stack, "Web", task_image_options=options)
    PinnedSecrets.enable(
        web,
        pin_all=False,
        exclude=["A"],
        unchecked=["B"],
        keep_revisions=3,
        edit_role=False,
        analyze_policies=False,
        namespace_prefix="shop-",
        images_from=web.service,
        images_from_family=True,
        auto_repin=True,
        pin_images=True,
        exclude_images=["sidecar"],
    )
    service_outputs(web)


for build in (service, schedule, database, versions, declared, images):
    build(Stack(app, build.__name__))
app.synth()
