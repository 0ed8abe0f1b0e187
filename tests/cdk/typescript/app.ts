// A user's app. ../python/app.py is the same app, and must give the same templates.
import { App, CfnOutput, Stack, Tags } from "aws-cdk-lib";
import * as scaling from "aws-cdk-lib/aws-applicationautoscaling";
import * as ec2 from "aws-cdk-lib/aws-ec2";
import * as ecs from "aws-cdk-lib/aws-ecs";
import * as patterns from "aws-cdk-lib/aws-ecs-patterns";
import * as rds from "aws-cdk-lib/aws-rds";
import * as ssm from "aws-cdk-lib/aws-ssm";
import { PinnedSecret, PinnedSecrets, SecureString } from "pinned-secrets-cdk";

const app = new App();
const image = ecs.ContainerImage.fromRegistry("nginx:1.27.3");

function parameter(stack: Stack, name: string): ssm.IParameter {
  return ssm.StringParameter.fromSecureStringParameterAttributes(stack, name, { parameterName: `/shop/${name}` });
}

function output(id: string, task: ecs.TaskDefinition): void {
  new CfnOutput(task.stack, id, { value: task.taskDefinitionArn });
}

function serviceOutputs(web: patterns.ApplicationLoadBalancedFargateService): void {
  output("Revision", web.taskDefinition);
  new CfnOutput(web.service.stack, "Cluster", { value: web.cluster.clusterName });
  new CfnOutput(web.service.stack, "Service", { value: web.service.serviceName });
}

function service(stack: Stack): void {
  PinnedSecrets.enable(stack, { exclude: ["FLOATING"], keepRevisions: 5 });
  const password = parameter(stack, "password");
  const web = new patterns.ApplicationLoadBalancedFargateService(stack, "Web", {
    taskImageOptions: {
      image,
      secrets: {
        CURRENT: ecs.Secret.fromSsmParameter(password),
        FLOATING: ecs.Secret.fromSsmParameter(password),
        FIRST: PinnedSecret.fromSsmParameter(password, 1),
      },
    },
  });
  serviceOutputs(web);
}

function schedule(stack: Stack): void {
  const report = new patterns.ScheduledFargateTask(stack, "Report", {
    schedule: scaling.Schedule.expression("rate(1 day)"),
    scheduledFargateTaskImageOptions: {
      image,
      secrets: { CURRENT: ecs.Secret.fromSsmParameter(parameter(stack, "password")) },
    },
  });
  PinnedSecrets.enable(report);
  output("Revision", report.taskDefinition);
}

function database(stack: Stack): void {
  const instance = new rds.DatabaseInstance(stack, "Orders", {
    engine: rds.DatabaseInstanceEngine.POSTGRES,
    vpc: new ec2.Vpc(stack, "Vpc"),
    storageEncrypted: true,
  });
  instance.addRotationSingleUser();
  const task = new ecs.FargateTaskDefinition(stack, "Task");
  task.addContainer("web", {
    image,
    secrets: {
      ROTATING: ecs.Secret.fromSecretsManager(instance.secret!, "password"),
      CURRENT: ecs.Secret.fromSsmParameter(parameter(stack, "password")),
    },
  });
  PinnedSecrets.enable(task);
  output("Revision", task);
}

/** No call to enable. */
function versions(stack: Stack): void {
  const password = parameter(stack, "password");
  const [first, second] = [1, 2].map((version) => PinnedSecret.fromSsmParameter(password, version));
  const task = new ecs.FargateTaskDefinition(stack, "Task");
  task.addContainer("web", {
    image,
    secrets: { A: first, B: second, FLOATING: ecs.Secret.fromSsmParameter(password) },
    logging: ecs.LogDrivers.splunk({ url: "https://splunk.example", secretToken: second }),
  });
  task.addContainer("sidecar", { image }).addSecret("A", second);
  const other = new ecs.FargateTaskDefinition(stack, "Other");
  other.addContainer("web", { image, secrets: { B: first } });
  output("Revision", task);
  output("OtherRevision", other);
}

function declared(stack: Stack): void {
  const key = new SecureString(stack, "Key", {
    parameterName: "/shop/session-key",
    generate: { length: 40, excludePunctuation: true, serial: 1 },
    description: "Signs cookies",
  });
  Tags.of(key).add("team", "shop");
  const task = new ecs.FargateTaskDefinition(stack, "Task");
  task.addContainer("web", { image, secrets: { KEY: key.secret } });
  output("Revision", task);
}

function images(stack: Stack): void {
  const web = new patterns.ApplicationLoadBalancedFargateService(stack, "Web", { taskImageOptions: { image } });
  PinnedSecrets.enable(web, {
    pinAll: false,
    exclude: ["A"],
    unchecked: ["B"],
    keepRevisions: 3,
    editRole: false,
    analyzePolicies: false,
    namespacePrefix: "shop-",
    imagesFrom: web.service,
    imagesFromFamily: true,
    autoRepin: true,
    pinImages: true,
    excludeImages: ["sidecar"],
  });
  serviceOutputs(web);
}

for (const build of [service, schedule, database, versions, declared, images]) {
  build(new Stack(app, build.name));
}
