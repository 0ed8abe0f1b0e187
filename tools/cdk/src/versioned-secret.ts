import { CfnResource, DefaultTokenResolver, IResolveContext, Lazy, Tokenization } from "aws-cdk-lib";
import { CfnTaskDefinition, Secret } from "aws-cdk-lib/aws-ecs";
import { Grant, IGrantable } from "aws-cdk-lib/aws-iam";
import { IParameter } from "aws-cdk-lib/aws-ssm";
import { changeSettings, isTaskDefinition } from "./template";

const ENTRY = /\/containerDefinitions\/(\d+)\/(secrets|logConfiguration\/secretOptions)\/(\d+)\/valueFrom$/;

/** The part of a resolved container that names its secrets. */
interface Container {
  readonly name: unknown;
  readonly secrets: { readonly name: unknown }[];
  readonly logConfiguration: { readonly secretOptions: { readonly name: unknown }[] };
}

/**
 * A secret with a parameter's plain ARN, which notes its version in `Versions` on each task definition that uses it.
 *
 * ECS takes no version in `ValueFrom`, and a hotswap registers that without the macro. An `ecs.Secret` is never told
 * which container and variable it serves, but a token is: before CDK writes a template, it resolves each resource
 * by itself, and gives the token that resource and the path within it.
 */
export class VersionedSecret extends Secret {
  public readonly arn: string;
  public readonly hasField = false;

  /** @param versionIn Gives the version as that definition's template writes it, or undefined to leave it to `PinAll`. */
  public constructor(
    private readonly parameter: IParameter,
    arn: string,
    private readonly versionIn: (definition: CfnResource) => unknown,
  ) {
    super();
    const produce = (context: IResolveContext) => {
      this.noteUse(context);
      return arn;
    };
    this.arn = Lazy.uncachedString({ produce });
  }

  public grantRead(grantee: IGrantable): Grant {
    return this.parameter.grantRead(grantee);
  }

  private noteUse({ scope, documentPath }: IResolveContext): void {
    if (!CfnResource.isCfnResource(scope) || !documentPath.some((key) => key.toLowerCase() === "valuefrom")) {
      return;
    }
    const [container, variable] = namesAt(scope, documentPath);
    const version = this.versionIn(scope);
    if (version !== undefined) {
      changeSettings(scope, ({ Versions = {}, ...others }) => ({
        ...others,
        Versions: { ...Versions, [container]: { ...Versions[container], [variable]: version } },
      }));
    }
  }
}

/** The container and the variable whose `valueFrom` has that path, as `Versions` names them. */
function namesAt(resource: CfnResource, path: string[]): [string, string] {
  const entry = ENTRY.exec(path.join("/"));
  if (!entry || !isTaskDefinition(resource)) {
    throw new Error(
      `${resource.node.path}: a pinned secret would lose its version here. ` +
        "Give it to a task definition's container or log driver, with no override or condition round it.",
    );
  }
  const [, containerIndex, list, index] = entry;
  const container = containersOf(resource as CfnTaskDefinition)[Number(containerIndex)];
  const { name } = (list === "secrets" ? container.secrets : container.logConfiguration.secretOptions)[Number(index)];
  if (typeof container.name !== "string" || typeof name !== "string") {
    throw new Error(
      `${resource.node.path}: a pinned secret needs its container's name and its variable's name at synthesis. ` +
        "Write both as plain text.",
    );
  }
  return [container.name, list === "secrets" ? name : `log:${name}`];
}

/** Unlike `Stack.resolve`, this keeps undefined items, so that the indexes in a token's path hold. */
function containersOf(definition: CfnTaskDefinition): Container[] {
  const join = (left: unknown, right: unknown) =>
    typeof left === "string" && typeof right === "string" ? left + right : { unresolved: [left, right] };
  return Tokenization.resolve(definition.containerDefinitions, {
    scope: definition.stack,
    resolver: new DefaultTokenResolver({ join }),
    preparing: true,
    removeEmpty: false,
  });
}
