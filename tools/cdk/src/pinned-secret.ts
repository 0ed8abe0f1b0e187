import { Secret } from "aws-cdk-lib/aws-ecs";
import { IParameter } from "aws-cdk-lib/aws-ssm";
import { requireWholeNumber } from "./template";
import { VersionedSecret } from "./versioned-secret";

/** A container's secret at an exact version. */
export class PinnedSecret {
  /**
   * One version of a parameter, which is pinned with or without `PinnedSecrets.enable`.
   *
   * The execution role is granted the read, as with `ecs.Secret.fromSsmParameter`.
   */
  public static fromSsmParameter(parameter: IParameter, version: number): Secret {
    requireWholeNumber(parameter, "version", version);
    return new VersionedSecret(parameter, parameter.parameterArn, () => version);
  }

  private constructor() {}
}
