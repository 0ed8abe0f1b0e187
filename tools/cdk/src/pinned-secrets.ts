import { AspectPriority, Aspects, CfnResource, Stack, Stage } from "aws-cdk-lib";
import { BaseService } from "aws-cdk-lib/aws-ecs";
import { IConstruct } from "constructs";
import { changeSettings, isTaskDefinition, requireWholeNumber, Settings } from "./template";

/** How task definitions are pinned. A property that is left out keeps what an enclosing scope was given. */
export interface PinnedSecretsProps {
  /**
   * Pin each secret that names no version to the version that is current at the deploy.
   *
   * Secrets that rotate automatically are left floating.
   *
   * @default true
   */
  readonly pinAll?: boolean;

  /**
   * The names of the variables that `pinAll` leaves floating.
   *
   * @default - none
   */
  readonly exclude?: string[];

  /**
   * The names of the variables whose secrets are registered as written, neither checked nor pinned.
   *
   * @default - none
   */
  readonly unchecked?: string[];

  /**
   * How many revisions stay ACTIVE, the current one included.
   *
   * @default 10
   */
  readonly keepRevisions?: number;

  /**
   * Let the macro add its trust statement, tag and grant to an execution role in the same stack.
   *
   * @default true
   */
  readonly editRole?: boolean;

  /**
   * How the namespace that the macro gives an execution role starts, for a team's permissions boundary to match.
   *
   * @default - none
   */
  readonly namespacePrefix?: string;

  /**
   * Analyse the execution role's policies before the provider tries to read as that role.
   *
   * @default true
   */
  readonly analyzePolicies?: boolean;

  /**
   * A service in the same stack, whose running images a deploy keeps. For a scope with one task definition.
   *
   * @default - the images that the task definition names
   */
  readonly imagesFrom?: BaseService;

  /**
   * Keep the images of the family's latest revision. For a task that has no service, such as a scheduled one.
   *
   * @default false
   */
  readonly imagesFromFamily?: boolean;

  /**
   * Register each ECR image by its digest.
   *
   * @default false
   */
  readonly pinImages?: boolean;

  /**
   * The names of the containers whose images `pinImages` leaves as written.
   *
   * @default - none
   */
  readonly excludeImages?: string[];

  /**
   * Let the provider move services onto a secret's new version by itself, in the clusters of its `AutoRepinClusters`.
   *
   * With it, `pinAll` also pins a secret that rotates automatically.
   *
   * @default false
   */
  readonly autoRepin?: boolean;
}

/** Makes each task definition revision keep the secret values that it was deployed with. */
export class PinnedSecrets {
  /**
   * Pins every task definition in the scope, those that are added later included.
   *
   * @param scope A stack, a task definition, or a construct that holds one, such as those of `ecs_patterns`.
   * @param props Where scopes are nested, the innermost value of each property counts.
   */
  public static enable(scope: IConstruct, props: PinnedSecretsProps = {}): void {
    const settings = settingsFor(scope, props);
    const visit = (construct: IConstruct) => {
      if (isTaskDefinition(construct)) {
        changeSettings(construct, (present) => ({ Enabled: true, PinAll: true, ...present, ...settings }));
      }
    };
    // CDK applies the aspects of outer scopes first, so an inner scope's settings end on top.
    Aspects.of(scope).add({ visit }, { priority: AspectPriority.MUTATING });
    scope.node.addValidation({ validate: () => [...mistakes(scope, props)] });
  }

  private constructor() {}
}

function settingsFor(scope: IConstruct, props: PinnedSecretsProps): Settings {
  if (props.keepRevisions !== undefined) {
    requireWholeNumber(scope, "keepRevisions", props.keepRevisions);
  }
  const settings = {
    PinAll: props.pinAll,
    Exclude: props.exclude,
    Unchecked: props.unchecked,
    KeepRevisions: props.keepRevisions,
    EditRole: props.editRole,
    NamespacePrefix: props.namespacePrefix,
    AnalyzePolicies: props.analyzePolicies,
    // Not a Ref: the service already depends on the task definition.
    ImagesFrom: props.imagesFrom && (props.imagesFrom.node.defaultChild as CfnResource).logicalId,
    ImagesFromFamily: props.imagesFromFamily,
    PinImages: props.pinImages,
    ExcludeImages: props.excludeImages,
    AutoRepin: props.autoRepin,
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}

/** What would make a call to `enable` pin nothing, or pin the wrong thing. */
function* mistakes(scope: IConstruct, { imagesFrom }: PinnedSecretsProps): Generator<string> {
  const definitions = scope.node.findAll().filter(isTaskDefinition);
  const stage = Stage.isStage(scope) ? scope : Stage.of(scope);
  if (definitions.length === 0 && !Stack.isStack(scope) && !Stage.isStage(scope)) {
    yield "PinnedSecrets.enable found no task definition here. Give it the task definition, or its stack.";
  }
  if (imagesFrom && definitions.length > 1) {
    yield "imagesFrom would give one service's images to several task definitions. Set it on the one that needs it.";
  }
  for (const definition of definitions) {
    const path = definition.node.path;
    if (Stage.of(definition) !== stage) {
      yield `PinnedSecrets.enable can't reach ${path}, which is in a stage of its own. Call it on that stage.`;
    }
    if (imagesFrom && Stack.of(imagesFrom) !== definition.stack) {
      yield `imagesFrom must be a service in the same stack as ${path}, and ${imagesFrom.node.path} is not.`;
    }
  }
}
