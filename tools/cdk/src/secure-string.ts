import { CfnResource, ITaggableV2, RemovalPolicy, Stack, TagManager, TagType, Token } from "aws-cdk-lib";
import { Secret } from "aws-cdk-lib/aws-ecs";
import { IKey } from "aws-cdk-lib/aws-kms";
import { IParameter, StringParameter } from "aws-cdk-lib/aws-ssm";
import { Construct } from "constructs";
import { addMacro, settingsOf } from "./template";
import { VersionedSecret } from "./versioned-secret";

const TYPE = "PinnedSecrets::SecureString";

/** How a random value is made. A change to any of these makes a new one. */
export interface GenerateOptions {
  /**
   * How many characters it has.
   *
   * @default 32
   */
  readonly length?: number;

  /**
   * Characters that it must not hold.
   *
   * @default - none
   */
  readonly excludeCharacters?: string;

  /**
   * Use letters and digits only.
   *
   * @default false
   */
  readonly excludePunctuation?: boolean;

  /**
   * Raise this to rotate the value.
   *
   * @default - none
   */
  readonly serial?: number;
}

/** A declared secret. Give exactly one of `generate` and `encrypted`. */
export interface SecureStringProps {
  /** The parameter's name. It starts with a slash, and the provider's `WritableNames` must cover it. */
  readonly parameterName: string;

  /**
   * Make a random value.
   *
   * @default - `encrypted` gives the value
   */
  readonly generate?: GenerateOptions;

  /**
   * What `pinned-secrets encrypt NAME` printed.
   *
   * @default - `generate` gives the value
   */
  readonly encrypted?: string;

  /**
   * The key that encrypts the parameter.
   *
   * @default - aws/ssm
   */
  readonly encryptionKey?: IKey;

  /**
   * The parameter's description.
   *
   * @default - none
   */
  readonly description?: string;

  /**
   * What becomes of the parameter when it leaves the stack.
   *
   * @default RemovalPolicy.DESTROY
   */
  readonly removalPolicy?: RemovalPolicy;
}

/** A SecureString parameter that the stack creates, with no plain text in the app or its template. */
export class SecureString extends Construct implements ITaggableV2 {
  /** The parameter, for grants. */
  public readonly parameter: IParameter;

  /** For a container's `secrets`. In this stack it is pinned to `version`, with or without `PinnedSecrets.enable`. */
  public readonly secret: Secret;

  /** The version that the stack last wrote, as a token. */
  public readonly version: string;

  /** The parameter's tags, which `Tags.of` sets. */
  public readonly cdkTagManager = new TagManager(TagType.KEY_VALUE, TYPE);

  public constructor(scope: Construct, id: string, props: SecureStringProps) {
    super(scope, id);
    const { generate, encrypted, encryptionKey, parameterName } = props;
    if ((generate === undefined) === (encrypted === undefined)) {
      throw new Error(`${this.node.path}: give exactly one of generate and encrypted.`);
    }
    if (!parameterName.startsWith("/")) {
      throw new Error(`${this.node.path}: parameterName must start with a slash, written as plain text.`);
    }
    addMacro(this);
    const resource = new CfnResource(this, "Resource", {
      type: TYPE,
      properties: {
        Name: parameterName,
        Generate: generate && {
          Length: generate.length,
          ExcludeCharacters: generate.excludeCharacters,
          ExcludePunctuation: generate.excludePunctuation,
          Serial: generate.serial,
        },
        Encrypted: encrypted,
        KeyId: encryptionKey?.keyArn,
        Description: props.description,
        Tags: this.cdkTagManager.renderedTags,
      },
    });
    resource.applyRemovalPolicy(props.removalPolicy ?? RemovalPolicy.DESTROY);
    this.version = Token.asString(resource.getAtt("Version"));
    this.parameter = StringParameter.fromSecureStringParameterAttributes(this, "Parameter", {
      parameterName: resource.ref,
      simpleName: false,
      encryptionKey,
    });
    // By name rather than by Ref, so that the macro, `check` and a hotswap can all read it.
    const arn = Stack.of(this).formatArn({ service: "ssm", resource: `parameter${parameterName}` });
    this.secret = new VersionedSecret(this.parameter, arn, (definition) => this.versionIn(definition));
  }

  /** Another stack doesn't import the version, since CloudFormation would then refuse to change it. */
  private versionIn(definition: CfnResource): unknown {
    if (definition.stack === Stack.of(this)) {
      return definition.stack.resolve(this.version);
    }
    if (!settingsOf(definition).PinAll) {
      throw new Error(
        `${definition.node.path}: ${this.node.path} is in another stack, so only pinAll can pin it. ` +
          "Call PinnedSecrets.enable on this task definition, with pinAll on.",
      );
    }
    return undefined;
  }
}
