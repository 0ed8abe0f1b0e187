import { Token } from "aws-cdk-lib";
import { Secret } from "aws-cdk-lib/aws-ecs";
import { Grant, IGrantable } from "aws-cdk-lib/aws-iam";
import { IParameter } from "aws-cdk-lib/aws-ssm";
import { requireWholeNumber } from "./template";
import { VersionedArn } from "./versioned-arn";

/** A container's secret at an exact version. */
export class PinnedSecret {
  /**
   * One version of a parameter, which is pinned with or without `PinnedSecrets.enable`.
   *
   * The execution role is granted the read, as with `ecs.Secret.fromSsmParameter`.
   */
  public static fromSsmParameter(parameter: IParameter, version: number): Secret {
    requireWholeNumber(parameter, "version", version);
    return new VersionedSecret(parameter, version);
  }

  private constructor() {}
}

/** The `ecs.Secret` that `PinnedSecret` hands out. */
class VersionedSecret extends Secret {
  public readonly arn: string;
  public readonly hasField = false;

  public constructor(
    private readonly parameter: IParameter,
    version: number,
  ) {
    super();
    this.arn = Token.asString(new VersionedArn(parameter.parameterArn, version));
  }

  public grantRead(grantee: IGrantable): Grant {
    return this.parameter.grantRead(grantee);
  }
}
