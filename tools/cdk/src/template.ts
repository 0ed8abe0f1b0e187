import { CfnResource, Stack, Token } from "aws-cdk-lib";
import { IConstruct } from "constructs";

/** The name of the transform, and the key of its settings in `Metadata`. */
const MACRO = "PinnedSecrets";

/** The macro's settings for one task definition, under the names that a template gives them. */
export interface Settings {
  readonly Versions?: Record<string, Record<string, unknown>>;
  readonly [name: string]: unknown;
}

export function isTaskDefinition(construct: IConstruct): construct is CfnResource {
  return CfnResource.isCfnResource(construct) && construct.cfnResourceType === "AWS::ECS::TaskDefinition";
}

/** Adds the transform to the template that holds the construct, unless it is there. */
export function addMacro(construct: IConstruct): void {
  const stack = Stack.of(construct);
  if (!stack.templateOptions.transforms?.includes(MACRO)) {
    stack.addTransform(MACRO);
  }
}

export function settingsOf(definition: CfnResource): Settings {
  return definition.getMetadata(MACRO) ?? {};
}

export function changeSettings(definition: CfnResource, change: (present: Settings) => Settings): void {
  addMacro(definition);
  definition.addMetadata(MACRO, change(settingsOf(definition)));
}

export function requireWholeNumber(where: IConstruct, name: string, value: number): void {
  if (Token.isUnresolved(value) || !Number.isSafeInteger(value) || value < 1) {
    const given = Token.isUnresolved(value) ? "a value known only at deploy time" : JSON.stringify(value);
    throw new Error(`${where.node.path}: ${name} must be a whole number from 1, not ${given}.`);
  }
}
