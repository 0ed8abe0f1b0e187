AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Pinned Secrets - ECS task definitions that keep the secrets they were deployed with.

Parameters:
  AllowedRoles:
    Type: CommaDelimitedList
    Default: "*"
    Description: ARN patterns of the execution and task roles that the provider may use and pass.
  AllowedSources:
    Type: CommaDelimitedList
    Default: "*"
    Description: Name or ARN patterns of the parameters and secrets that it may pin, such as /shop/*.
  WritableNames:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "|[/*][a-zA-Z0-9_./*?, -]*"
    ConstraintDescription: must be patterns of names that start with a slash, such as /shop/*
    Description: Name patterns of the parameters that templates may declare, such as /shop/*. Empty turns that off.
  AutoRepinClusters:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "|[a-zA-Z0-9_*?-]+( *, *[a-zA-Z0-9_*?-]+)*"
    ConstraintDescription: must be patterns of cluster names, not ARNs, such as prod-*
    Description: Name patterns of the clusters whose services may take up a rotation by themselves. Empty turns that off.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:.+"
    ConstraintDescription: must be the ARN of an SNS topic
    Description: The SNS topic that hears when the automatic pass fails, or a service that asked for it stays behind.
  PermissionsBoundary:
    Type: String
    Default: ""
    Description: ARN of a permissions boundary for the provider's roles.
  EditRoles:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether the macro may prepare the execution roles in a template.
  SharedFamilies:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether a stack may register into a family that belongs to another live stack.
  ExistingKeyArn:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/.+"
    Description: ARN of your own KMS key for snapshots. Give it the policy of SnapshotKey in this template.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Subnets to run the functions in. They need a route to AWS's APIs and to S3.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for the functions. Required with SubnetIds.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the functions' logs are kept.

Conditions:
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  OwnFamilies: !Equals [!Ref SharedFamilies, "false"]
  CreateKey: !Equals [!Ref ExistingKeyArn, ""]
  Writes: !Not [!Equals [!Select [0, !Ref WritableNames], ""]]
  AutoRepins: !Not [!Equals [!Select [0, !Ref AutoRepinClusters], ""]]
  Alarms: !And [!Condition AutoRepins, !Not [!Equals [!Ref AlarmTopicArn, ""]]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    MemorySize: 512
    Layers: [!Ref CoreLayer]
    VpcConfig: !If
      - InVpc
      - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
      - !Ref AWS::NoValue

Resources:
  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: python3.13
      BuildArchitecture: arm64
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]

  # Retained, so that snapshots stay readable after the provider is removed or reinstalled.
  SnapshotKey:
    Type: AWS::KMS::Key
    Condition: CreateKey
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Pinned Secrets snapshots. Tasks can't start without this key.
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: AccountManagesButCannotUseOrGrant
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action:
              - kms:CancelKeyDeletion
              - kms:CreateAlias
              - kms:DeleteAlias
              - kms:DescribeKey
              - kms:DisableKey
              - kms:DisableKeyRotation
              - kms:EnableKey
              - kms:EnableKeyRotation
              - kms:GetKeyPolicy
              - kms:GetKeyRotationStatus
              - kms:List*
              - kms:PutKeyPolicy
              - kms:RevokeGrant
              - kms:ScheduleKeyDeletion
              - kms:TagResource
              - kms:UntagResource
              - kms:UpdateAlias
              - kms:UpdateKeyDescription
            Resource: "*"
          - Sid: ProviderEncrypts
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: [kms:Encrypt, kms:GenerateDataKey]
            Resource: "*"
            Condition:
              ArnEquals:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/pinned-secrets-${AWS::Region}
          - Sid: RoleDecryptsItsOwnNamespace
            Effect: Allow
            Principal: {AWS: "*"}
            Action: kms:Decrypt
            Resource: "*"
            Condition:
              StringEquals:
                kms:CallerAccount: !Ref AWS::AccountId
                kms:ViaService: !Sub ssm.${AWS::Region}.amazonaws.com
              StringLike:
                kms:EncryptionContext:PARAMETER_ARN: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin/${!aws:PrincipalTag/pinned-secrets}/*

  # Named after its key, so that the alias of a retained key is never in a reinstall's way.
  SnapshotKeyAlias:
    Type: AWS::KMS::Alias
    Condition: CreateKey
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      AliasName: !Sub alias/pinned-secrets/${SnapshotKey}
      TargetKeyId: !Ref SnapshotKey

  Macro:
    Type: AWS::CloudFormation::Macro
    Properties:
      Name: PinnedSecrets
      Description: Pins the secrets of ECS task definitions.
      FunctionName: !GetAtt MacroFunction.Arn

  MacroFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: pinned-secrets-macro
      CodeUri: functions/macro
      Timeout: 120
      Role: !GetAtt MacroRole.Arn
      LoggingConfig: {LogGroup: !Ref MacroLogs}
      Environment:
        Variables:
          SERVICE_TOKEN: !GetAtt TaskDefinitionFunction.Arn
          PROVIDER_ROLE_ARN: !GetAtt ProviderRole.Arn
          PROVIDER_ROLE_ID: !GetAtt ProviderRole.RoleId
          EDIT_ROLES: !Ref EditRoles
          WRITABLE_NAMES: !If [Writes, !Join [" ", !Ref WritableNames], ""]

  # Its ARN is every stack's ServiceToken, which can't change. Never rename it.
  TaskDefinitionFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: pinned-secrets-task-definition
      CodeUri: functions/task_definition
      Timeout: 900
      # By default Lambda holds a throttled event for six hours, long after CloudFormation has given up on it.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 900}
      Role: !GetAtt ProviderRole.Arn
      LoggingConfig: {LogGroup: !Ref TaskDefinitionLogs}
      Environment:
        Variables:
          PROVIDER_ROLE_ARN: !GetAtt ProviderRole.Arn
          PROVIDER_ROLE_ID: !GetAtt ProviderRole.RoleId
          SNAPSHOT_KEY_ARN: !If [CreateKey, !GetAtt SnapshotKey.Arn, !Ref ExistingKeyArn]
          ALLOWED_ROLES: !Join [" ", !Ref AllowedRoles]
          ALLOWED_SOURCES: !Join [" ", !Ref AllowedSources]
          SHARED_FAMILIES: !Ref SharedFamilies

  # It has the role that execution roles already trust. The command line calls it by this name.
  RepinFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: pinned-secrets-repin
      CodeUri: functions/repin
      Timeout: 300
      Role: !GetAtt ProviderRole.Arn
      LoggingConfig: {LogGroup: !Ref TaskDefinitionLogs}
      Environment:
        Variables:
          PROVIDER_ROLE_ARN: !GetAtt ProviderRole.Arn
          PROVIDER_ROLE_ID: !GetAtt ProviderRole.RoleId
          SNAPSHOT_KEY_ARN: !If [CreateKey, !GetAtt SnapshotKey.Arn, !Ref ExistingKeyArn]
          ALLOWED_ROLES: !Join [" ", !Ref AllowedRoles]
          ALLOWED_SOURCES: !Join [" ", !Ref AllowedSources]

  MacroLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  TaskDefinitionLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # What the functions' roles share.
  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: NeverReadSecrets
            Effect: Deny
            Action:
              - ssm:GetParameter*
              - secretsmanager:GetSecretValue
              - secretsmanager:BatchGetSecretValue
            # A revocation marker holds no secret.
            NotResource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin-revoked/*
          # Not a blanket Deny: Lambda decrypts the function's environment.
          - Sid: NeverDecryptSecrets
            Effect: Deny
            Action: kms:Decrypt
            Resource: "*"
            Condition:
              StringLike:
                kms:ViaService: [ssm.*, secretsmanager.*]
          - !If
            - InVpc
            - Sid: NetworkInterfaces
              Effect: Allow
              Action:
                - ec2:AssignPrivateIpAddresses
                - ec2:CreateNetworkInterface
                - ec2:DeleteNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
            - !Ref AWS::NoValue

  MacroRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: macro
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # Lambda's own calls, for the environment's key and for network interfaces, name no function.
              - Sid: OnlyItsOwnFunctions
                Effect: Deny
                Action: "*"
                Resource: "*"
                Condition:
                  "Null": {"lambda:SourceFunctionArn": "false"}
                  ArnNotEquals:
                    lambda:SourceFunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-macro
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt MacroLogs.Arn
              - Sid: ReadParameterMetadata
                Effect: Allow
                Action: ssm:DescribeParameters
                Resource: "*"
              - Sid: KnowRolledBackRotations
                Effect: Allow
                Action: ssm:ListTagsForResource
                Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/*
              - Sid: LookUpDigests
                Effect: Allow
                Action: ecr:BatchGetImage
                Resource: "*"

  # It has no sts:AssumeRole: it can assume just the roles whose trust policy names it.
  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub pinned-secrets-${AWS::Region}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: task-definition
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: OnlyItsOwnFunctions
                Effect: Deny
                Action: "*"
                Resource: "*"
                Condition:
                  "Null": {"lambda:SourceFunctionArn": "false"}
                  ArnNotEquals:
                    lambda:SourceFunctionArn:
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-task-definition
                      - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-repin
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt TaskDefinitionLogs.Arn
              - Sid: KnowTheStack
                Effect: Allow
                Action:
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStackResource
                  - cloudformation:DescribeStacks
                  - cloudformation:GetTemplate
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - !If
                - OwnFamilies
                - Sid: KnowWhichStacksAreLive
                  Effect: Allow
                  Action: cloudformation:ListStacks
                  Resource: "*"
                - !Ref AWS::NoValue
              - Sid: AnalysePolicies
                Effect: Allow
                Action:
                  - ecr:DescribePullThroughCacheRules
                  - ecr:GetRepositoryPolicy
                  - iam:GetPolicy
                  - iam:GetPolicyVersion
                  - iam:GetRole
                  - iam:GetRolePolicy
                  - iam:ListAttachedRolePolicies
                  - iam:ListRolePolicies
                  - kms:DescribeKey
                  - kms:GetKeyPolicy
                  - kms:ListAliases
                  - kms:ListGrants
                  - kms:ListResourceTags
                  - secretsmanager:DescribeSecret
                  - secretsmanager:GetResourcePolicy
                  - secretsmanager:ListResourcePolicies
                  - ssm:DescribeParameters
                  - ssm:ListTagsForResource
                Resource: "*"
              - Sid: ReadRevocations
                Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin-revoked/*
              - Sid: WriteSnapshots
                Effect: Allow
                Action: [ssm:PutParameter, ssm:DeleteParameters]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin/*
              - Sid: NeverOverwrite
                Effect: Deny
                Action: ssm:PutParameter
                Resource: "*"
                Condition:
                  StringEquals: {ssm:Overwrite: "true"}
              - Sid: EncryptSnapshots
                Effect: Allow
                Action: [kms:Encrypt, kms:GenerateDataKey]
                Resource: !If [CreateKey, !GetAtt SnapshotKey.Arn, !Ref ExistingKeyArn]
                Condition:
                  StringEquals:
                    kms:ViaService: !Sub ssm.${AWS::Region}.amazonaws.com
              - Sid: RegisterRevisions
                Effect: Allow
                Action: [ecs:RegisterTaskDefinition, ecs:TagResource, ecs:UntagResource]
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*
              - Sid: FindAndRetireRevisions
                Effect: Allow
                Action:
                  - ecs:DeregisterTaskDefinition
                  - ecs:DescribeTaskDefinition
                  - ecs:ListTaskDefinitions
                Resource: "*"
              - Sid: FindWhatUsesARevision
                Effect: Allow
                Action:
                  - ecs:DescribeServices
                  - ecs:DescribeTasks
                  - ecs:ListClusters
                  - ecs:ListServices
                  - ecs:ListTasks
                  - events:ListEventBuses
                  - events:ListRuleNamesByTarget
                  - events:ListRules
                  - events:ListTargetsByRule
                  - pipes:DescribePipe
                  - pipes:ListPipes
                  - scheduler:GetSchedule
                  - scheduler:ListSchedules
                Resource: "*"
              - Sid: PassRolesToTasks
                Effect: Allow
                Action: iam:PassRole
                Resource: !Ref AllowedRoles
                Condition:
                  StringEquals: {iam:PassedToService: ecs-tasks.amazonaws.com}

  # Declared secrets. None of this exists unless WritableNames is set.

  # Retained, so that the ciphertext in templates still opens after the provider is reinstalled.
  EncryptionKey:
    Type: AWS::KMS::Key
    Condition: Writes
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Pinned Secrets ciphertext. A template's Encrypted values can't be deployed without this key.
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: AccountManagesButCannotDecryptOrGrant
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action:
              - kms:CancelKeyDeletion
              - kms:CreateAlias
              - kms:DeleteAlias
              - kms:DescribeKey
              - kms:DisableKey
              - kms:DisableKeyRotation
              - kms:EnableKey
              - kms:EnableKeyRotation
              - kms:GetKeyPolicy
              - kms:GetKeyRotationStatus
              - kms:List*
              - kms:PutKeyPolicy
              - kms:RevokeGrant
              - kms:ScheduleKeyDeletion
              - kms:TagResource
              - kms:UntagResource
              - kms:UpdateAlias
              - kms:UpdateKeyDescription
            Resource: "*"
          - Sid: AccountEncryptsForOneName
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:Encrypt
            Resource: "*"
            Condition:
              "Null": {"kms:EncryptionContext:pinned-secrets:parameter": "false"}
          - Sid: WriterDecrypts
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:Decrypt
            Resource: "*"
            Condition:
              ArnEquals:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/pinned-secrets-writer-${AWS::Region}

  # Its ARN is every declared secret's ServiceToken, which can't change. Never rename it.
  SecureStringFunction:
    Type: AWS::Serverless::Function
    Condition: Writes
    Properties:
      FunctionName: pinned-secrets-secure-string
      CodeUri: functions/secure_string
      Timeout: 300
      EventInvokeConfig: {MaximumEventAgeInSeconds: 300}
      Role: !GetAtt SecureStringRole.Arn
      LoggingConfig: {LogGroup: !Ref SecureStringLogs}
      Environment:
        Variables:
          WRITABLE_NAMES: !Join [" ", !Ref WritableNames]

  SecureStringLogs:
    Type: AWS::Logs::LogGroup
    Condition: Writes
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Fn::Join's delimiter must be plain text, so the ARNs made from WritableNames have wildcards, and OnlyHere narrows them.
  SecureStringRole:
    Type: AWS::IAM::Role
    Condition: Writes
    Properties:
      RoleName: !Sub pinned-secrets-writer-${AWS::Region}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: secure-string
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: OnlyItsOwnFunctions
                Effect: Deny
                Action: "*"
                Resource: "*"
                Condition:
                  "Null": {"lambda:SourceFunctionArn": "false"}
                  ArnNotEquals:
                    lambda:SourceFunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-secure-string
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SecureStringLogs.Arn
              - Sid: KnowTheStack
                Effect: Allow
                Action: [cloudformation:DescribeStackEvents, cloudformation:DescribeStacks]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              # Any name, so that a rollback finds its version even after WritableNames has been narrowed.
              - Sid: KnowTheOwner
                Effect: Allow
                Action: ssm:ListTagsForResource
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/*
              - Sid: WriteTheNames
                Effect: Allow
                Action: [ssm:PutParameter, ssm:DeleteParameters, ssm:AddTagsToResource, ssm:RemoveTagsFromResource]
                Resource: !Split [",", !Join ["", ["arn:*:ssm:*:*:parameter", !Join [",arn:*:ssm:*:*:parameter", !Ref WritableNames]]]]
              - Sid: OnlyHere
                Effect: Deny
                Action: [ssm:PutParameter, ssm:DeleteParameters, ssm:AddTagsToResource, ssm:RemoveTagsFromResource]
                NotResource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/*
              - Sid: NeverSnapshotsOrRevocations
                Effect: Deny
                Action: ssm:*
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin*
              - Sid: EncryptParameters
                Effect: Allow
                Action: [kms:Encrypt, kms:GenerateDataKey]
                Resource: "*"
                Condition:
                  StringEquals:
                    kms:ViaService: !Sub ssm.${AWS::Region}.amazonaws.com
              # Any key, so that ciphertext still opens under the key that an earlier installation left behind.
              - Sid: DecryptCiphertextForTheNames
                Effect: Allow
                Action: kms:Decrypt
                Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:key/*
                Condition:
                  StringLike:
                    kms:EncryptionContext:pinned-secrets:parameter:
                      !Split [",", !Join ["", ["arn:*:ssm:*:*:parameter", !Join [",arn:*:ssm:*:*:parameter", !Ref WritableNames]]]]

  # The automatic pass. None of this exists unless AutoRepinClusters is set.

  AutoRepinFunction:
    Type: AWS::Serverless::Function
    Condition: AutoRepins
    Properties:
      FunctionName: pinned-secrets-auto-repin
      CodeUri: functions/auto_repin
      Timeout: 900
      # So that passes never overlap.
      ReservedConcurrentExecutions: 1
      # By then the schedule has started another.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 300, MaximumRetryAttempts: 0}
      Role: !GetAtt AutoRepinRole.Arn
      LoggingConfig: {LogGroup: !Ref AutoRepinLogs}
      Environment:
        Variables:
          AUTO_REPIN_CLUSTERS: !Join [" ", !Ref AutoRepinClusters]
          REPIN_FUNCTION_ARN: !GetAtt RepinFunction.Arn

  AutoRepinLogs:
    Type: AWS::Logs::LogGroup
    Condition: AutoRepins
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AutoRepinRole:
    Type: AWS::IAM::Role
    Condition: AutoRepins
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: auto-repin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: OnlyItsOwnFunctions
                Effect: Deny
                Action: "*"
                Resource: "*"
                Condition:
                  "Null": {"lambda:SourceFunctionArn": "false"}
                  ArnNotEquals:
                    lambda:SourceFunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-auto-repin
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AutoRepinLogs.Arn
              - Sid: CompareWhatRunsWithWhatIsCurrent
                Effect: Allow
                Action:
                  - cloudformation:DescribeStacks
                  - cloudformation:GetTemplate
                  - cloudformation:ListStackResources
                  - cloudformation:ListStacks
                  - ecs:DescribeServiceRevisions
                  - ecs:DescribeServices
                  - ecs:DescribeTaskDefinition
                  - ecs:ListClusters
                  - ecs:ListServiceDeployments
                  - ecs:ListServices
                  - ecs:ListTaskDefinitions
                  - secretsmanager:DescribeSecret
                  - secretsmanager:ListSecretVersionIds
                  - ssm:DescribeParameters
                  - ssm:ListTagsForResource
                Resource: "*"
              - Sid: Repin
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt RepinFunction.Arn
              # Fn::Join's delimiter must be plain text, so these ARNs have wildcards, and OnlyHere narrows them.
              - Sid: SwitchServices
                Effect: Allow
                Action: ecs:UpdateService
                Resource: !Split [",", !Join ["", ["arn:*:ecs:*:*:service/", !Join ["/*,arn:*:ecs:*:*:service/", !Ref AutoRepinClusters], "/*"]]]
              - Sid: OnlyHere
                Effect: Deny
                Action: ecs:UpdateService
                NotResource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:service/*
              - Sid: PassRolesToTasks
                Effect: Allow
                Action: iam:PassRole
                Resource: !Ref AllowedRoles
                Condition:
                  StringEquals: {iam:PassedToService: ecs-tasks.amazonaws.com}
              - Sid: NoteSwitches
                Effect: Allow
                Action: ecs:TagResource
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*
                Condition:
                  ForAllValues:StringEquals: {aws:TagKeys: ["pinned-secrets:switched"]}

  ParameterChangesRule:
    Type: AWS::Events::Rule
    Condition: AutoRepins
    Properties:
      Description: Starts the automatic pass when a parameter changes, unless it is a snapshot or a revocation.
      EventPattern:
        source: [aws.ssm]
        detail-type: [Parameter Store Change]
        detail:
          name: [{anything-but: {prefix: /ecs-pin}}]
      State: ENABLED
      Targets: [{Id: pass, Arn: !GetAtt AutoRepinFunction.Arn}]

  ParameterChangesPermission:
    Type: AWS::Lambda::Permission
    Condition: AutoRepins
    Properties:
      FunctionName: !Ref AutoRepinFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ParameterChangesRule.Arn

  SecretChangesRule:
    Type: AWS::Events::Rule
    Condition: AutoRepins
    Properties:
      Description: Starts the automatic pass when a secret's stage moves.
      EventPattern:
        source: [aws.secretsmanager]
        detail-type: [Secret Label Updated]
      State: ENABLED
      Targets: [{Id: pass, Arn: !GetAtt AutoRepinFunction.Arn}]

  SecretChangesPermission:
    Type: AWS::Lambda::Permission
    Condition: AutoRepins
    Properties:
      FunctionName: !Ref AutoRepinFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt SecretChangesRule.Arn

  DeploymentsRule:
    Type: AWS::Events::Rule
    Condition: AutoRepins
    Properties:
      Description: Starts the automatic pass when a deployment succeeds, so that the next services follow.
      EventPattern:
        source: [aws.ecs]
        detail-type: [ECS Deployment State Change]
        detail:
          eventName: [SERVICE_DEPLOYMENT_COMPLETED]
      State: ENABLED
      Targets: [{Id: pass, Arn: !GetAtt AutoRepinFunction.Arn}]

  DeploymentsPermission:
    Type: AWS::Lambda::Permission
    Condition: AutoRepins
    Properties:
      FunctionName: !Ref AutoRepinFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt DeploymentsRule.Arn

  ScheduleRule:
    Type: AWS::Events::Rule
    Condition: AutoRepins
    Properties:
      Description: Starts the automatic pass regularly, since events can be lost.
      ScheduleExpression: rate(5 minutes)
      State: ENABLED
      Targets: [{Id: pass, Arn: !GetAtt AutoRepinFunction.Arn}]

  SchedulePermission:
    Type: AWS::Lambda::Permission
    Condition: AutoRepins
    Properties:
      FunctionName: !Ref AutoRepinFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ScheduleRule.Arn

  PassFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Alarms
    Properties:
      AlarmDescription: The automatic pass of Pinned Secrets failed. See the log of pinned-secrets-auto-repin.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref AutoRepinFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  MoveFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Alarms
    Properties:
      AlarmDescription: The automatic pass of Pinned Secrets failed to move a service. See the log of pinned-secrets-auto-repin.
      Namespace: PinnedSecrets
      MetricName: MovesFailed
      Dimensions: [{Name: service, Value: pinned-secrets}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

  ServicesBehindAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Alarms
    Properties:
      AlarmDescription: Services with AutoRepin have been behind their secrets for 30 minutes. Run `pinned-secrets status` to see why.
      Namespace: PinnedSecrets
      MetricName: ServicesBehind
      Dimensions: [{Name: service, Value: pinned-secrets}]
      Statistic: Minimum
      Period: 600
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopicArn]

Outputs:
  Version:
    Description: The release that is installed.
    Value: 0.3.0
  ServiceToken:
    Description: The ServiceToken of Custom::PinnedTaskDefinition.
    Value: !GetAtt TaskDefinitionFunction.Arn
  ProviderRoleArn:
    Description: The role that execution roles must trust.
    Value: !GetAtt ProviderRole.Arn
  MacroFunctionArn:
    Description: Deployers need lambda:InvokeFunction on this and on the ServiceToken.
    Value: !GetAtt MacroFunction.Arn
  RepinFunctionArn:
    Description: Whoever runs `pinned-secrets repin` needs lambda:InvokeFunction on this.
    Value: !GetAtt RepinFunction.Arn
  AutoRepinFunctionArn:
    Condition: AutoRepins
    Description: Invoke this with {} to run an automatic pass now.
    Value: !GetAtt AutoRepinFunction.Arn
  SnapshotKeyArn:
    Description: The key that encrypts new snapshots.
    Value: !If [CreateKey, !GetAtt SnapshotKey.Arn, !Ref ExistingKeyArn]
  SecureStringServiceToken:
    Condition: Writes
    Description: The ServiceToken of Custom::PinnedSecureString. Deployers need lambda:InvokeFunction on it.
    Value: !GetAtt SecureStringFunction.Arn
  SecureStringRoleArn:
    Condition: Writes
    Description: The role that writes declared secrets. The key in a secret's KeyId must let it encrypt.
    Value: !GetAtt SecureStringRole.Arn
  EncryptionKeyArn:
    Condition: Writes
    Description: The key that `pinned-secrets encrypt` uses.
    Value: !GetAtt EncryptionKey.Arn
