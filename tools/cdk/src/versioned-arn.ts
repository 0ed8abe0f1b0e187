import { CfnResource, DefaultTokenResolver, IResolvable, IResolveContext, Token, Tokenization } from "aws-cdk-lib";
import { CfnTaskDefinition } from "aws-cdk-lib/aws-ecs";
import { changeSettings, isTaskDefinition } from "./template";

const ENTRY = /\/containerDefinitions\/(\d+)\/(secrets|logConfiguration\/secretOptions)\/(\d+)\/valueFrom$/;

/** The part of a resolved container that names its secrets. */
interface Container {
  readonly name: unknown;
  readonly secrets: { readonly name: unknown }[];
  readonly logConfiguration: { readonly secretOptions: { readonly name: unknown }[] };
}

/**
 * A parameter's plain ARN, which notes its version in the `Versions` setting of each task definition that uses it.
 *
 * ECS takes no version in `ValueFrom`, and a hotswap registers that without the macro. An `ecs.Secret` is never told
 * which container and variable it serves, but a token is: before CDK writes a template, it resolves each resource
 * by itself, and gives the token that resource and the path within it.
 */
export class VersionedArn implements IResolvable {
  public readonly creationStack: string[] = [];

  public constructor(
    private readonly arn: string,
    private readonly version: number,
  ) {}

  public resolve({ scope, documentPath }: IResolveContext): string {
    if (CfnResource.isCfnResource(scope) && documentPath.some((key) => key.toLowerCase() === "valuefrom")) {
      const entry = ENTRY.exec(documentPath.join("/"));
      if (!entry || !isTaskDefinition(scope)) {
        throw new Error(
          `${scope.node.path}: a PinnedSecret would lose its version here. ` +
            "Give it to a task definition's container or log driver, with no override or condition round it.",
        );
      }
      this.note(scope as CfnTaskDefinition, Number(entry[1]), entry[2] !== "secrets", Number(entry[3]));
    }
    return this.arn;
  }

  public toString(): string {
    return Token.asString(this);
  }

  private note(definition: CfnTaskDefinition, containerIndex: number, inLogDriver: boolean, index: number): void {
    const container = containersOf(definition)[containerIndex];
    const { name } = (inLogDriver ? container.logConfiguration.secretOptions : container.secrets)[index];
    if (typeof container.name !== "string" || typeof name !== "string") {
      throw new Error(
        `${definition.node.path}: a PinnedSecret needs its container's name and its variable's name at synthesis. ` +
          "Write both as plain text.",
      );
    }
    const [containerName, variable] = [container.name, inLogDriver ? `log:${name}` : name];
    changeSettings(definition, ({ Versions = {}, ...others }) => ({
      ...others,
      Versions: { ...Versions, [containerName]: { ...Versions[containerName], [variable]: this.version } },
    }));
  }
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
