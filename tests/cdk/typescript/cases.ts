// Small apps, each synthesised by itself. Prints each one's templates, or its error, as JSON.
import { App, Aspects, CfnParameter, CfnResource, NestedStack, RemovalPolicy, Stack, Stage } from "aws-cdk-lib";
import * as ecs from "aws-cdk-lib/aws-ecs";
import * as kms from "aws-cdk-lib/aws-kms";
import * as ssm from "aws-cdk-lib/aws-ssm";
import { Construct } from "constructs";
import { readFileSync } from "node:fs";
import { PinnedSecret, PinnedSecrets, SecureString } from "pinned-secrets-cdk";

const image = ecs.ContainerImage.fromRegistry("nginx:1.27.3");

function pinned(scope: Construct, version = 3): ecs.Secret {
  const parameter = ssm.StringParameter.fromSecureStringParameterAttributes(scope, "Password", {
    parameterName: "/shop/password",
  });
  return PinnedSecret.fromSsmParameter(parameter, version);
}

function declared(stack: Stack): ecs.Secret {
  return new SecureString(stack, "Key", { parameterName: "/shop/key", generate: {} }).secret;
}

function task(scope: Construct, id = "Task", options: Partial<ecs.ContainerDefinitionOptions> = {}) {
  const definition = new ecs.FargateTaskDefinition(scope, id);
  definition.addContainer("web", { image, ...options });
  resource(definition).overrideLogicalId(id);
  return definition;
}

function resource(construct: Construct): CfnResource {
  return construct.node.defaultChild as CfnResource;
}

function service(stack: Stack, taskDefinition: ecs.TaskDefinition): ecs.FargateService {
  return new ecs.FargateService(stack, "Service", { cluster: new ecs.Cluster(stack, "Cluster"), taskDefinition });
}

const cases: Record<string, (stack: Stack, app: App) => unknown> = {
  "nested scopes": (stack) => {
    PinnedSecrets.enable(task(stack, "Inner"), { keepRevisions: 2 });
    PinnedSecrets.enable(stack, { keepRevisions: 7, pinAll: false });
    task(stack, "Outer");
  },
  "one of two": (stack) => {
    PinnedSecrets.enable(task(stack));
    task(stack, "Native");
  },
  "opted out": (stack) => {
    PinnedSecrets.enable(stack);
    resource(task(stack)).addMetadata("PinnedSecrets", { Enabled: false });
  },
  "whole app": (stack, app) => {
    PinnedSecrets.enable(app);
    task(stack);
  },
  "nested stack": (stack) => task(new NestedStack(stack, "Nested"), "Task", { secrets: { A: pinned(stack) } }),
  "parameter of another stack": (stack, app) => {
    const parameter = new ssm.StringParameter(new Stack(app, "Other"), "Host", { stringValue: "db" });
    task(stack, "Task", { secrets: { A: PinnedSecret.fromSsmParameter(parameter, 3) } });
  },
  "added by an aspect": (stack) => {
    const secret = pinned(stack);
    PinnedSecrets.enable(stack);
    task(stack);
    Aspects.of(stack).add({ visit: (each) => each instanceof ecs.ContainerDefinition && each.addSecret("A", secret) });
  },
  "low level": (stack) => {
    const secrets = [undefined, { name: "A", valueFrom: pinned(stack).arn }, { name: "B", valueFrom: "/shop/b" }];
    new ecs.CfnTaskDefinition(stack, "Task", {
      executionRoleArn: "arn:aws:iam::111122223333:role/shop",
      containerDefinitions: [{ name: "web", image: "nginx", memory: 128, secrets: secrets as never }],
    });
  },
  "renamed service": (stack) => {
    const web = service(stack, task(stack));
    PinnedSecrets.enable(stack, { imagesFrom: web });
    resource(web).overrideLogicalId("Renamed");
  },
  "declared in another stack": (stack, app) => {
    PinnedSecrets.enable(stack);
    task(stack, "Task", { secrets: { A: declared(new Stack(app, "Other")) } });
  },
  encrypted: (stack) => {
    const key = new SecureString(stack, "Key", {
      parameterName: "/shop/key",
      encrypted: "AQICAHh",
      encryptionKey: kms.Key.fromKeyArn(stack, "Kms", "arn:aws:kms:us-east-1:111122223333:key/1234"),
      removalPolicy: RemovalPolicy.RETAIN,
    });
    resource(key).overrideLogicalId("Key");
    task(stack, "Task", { secrets: { A: key.secret } });
  },

  "version 0": (stack) => pinned(stack, 0),
  "version 1.5": (stack) => pinned(stack, 1.5),
  "version of a template parameter": (stack) =>
    pinned(stack, new CfnParameter(stack, "V", { type: "Number" }).valueAsNumber),
  "no revisions": (stack) => PinnedSecrets.enable(stack, { keepRevisions: 0 }),
  "container named at deploy time": (stack) =>
    task(stack, "Task", { containerName: `web-${stack.region}`, secrets: { A: pinned(stack) } }),
  override: (stack) =>
    resource(task(stack)).addPropertyOverride("ContainerDefinitions.0.Secrets", [
      { Name: "A", ValueFrom: pinned(stack).arn },
    ]),
  "service connect": (stack) => {
    const logDriver = ecs.LogDrivers.splunk({ url: "https://splunk.example", secretToken: pinned(stack) });
    service(stack, task(stack)).enableServiceConnect({ namespace: "shop", logDriver });
  },
  "enabled on a service": (stack) => PinnedSecrets.enable(service(stack, task(stack))),
  "enabled above a stage": (_, app) => {
    PinnedSecrets.enable(app);
    task(new Stack(new Stage(app, "Prod"), "Shop"));
  },
  "images for two": (stack) => {
    PinnedSecrets.enable(stack, { imagesFrom: service(stack, task(stack)) });
    task(stack, "Other");
  },
  "images from another stack": (stack, app) => {
    const definition = task(stack);
    PinnedSecrets.enable(definition, { imagesFrom: service(new Stack(app, "Other"), definition) });
  },
  "declared in another stack, without pinAll": (stack, app) =>
    task(stack, "Task", { secrets: { A: declared(new Stack(app, "Other")) } }),
  "no value": (stack) => new SecureString(stack, "Key", { parameterName: "/a" }),
  "two values": (stack) => new SecureString(stack, "Key", { parameterName: "/a", generate: {}, encrypted: "AQICAHh" }),
  "secret named at deploy time": (stack) =>
    new SecureString(stack, "Key", { parameterName: new CfnParameter(stack, "Name").valueAsString, generate: {} }),
  "dynamic reference": (stack) => task(stack, "Task", { environment: { A: "{{resolve:ssm-secure:/shop/password}}" } }),
};

function synthesised(name: string, outdir: string): unknown {
  try {
    const app = new App({ outdir, autoSynth: false });
    cases[name](new Stack(app, "Shop"), app);
    app.synth();
    const stacks = app.node.findAll().filter(Stack.isStack);
    const read = (stack: Stack) => JSON.parse(readFileSync(`${outdir}/${stack.templateFile}`, "utf8"));
    return Object.fromEntries(stacks.map((stack) => [stack.node.id, read(stack)]));
  } catch (error) {
    return { error: String(error) };
  }
}

const results = Object.keys(cases).map((name, number) => [name, synthesised(name, `cases.out/${number}`)]);
console.log(JSON.stringify(Object.fromEntries(results)));
