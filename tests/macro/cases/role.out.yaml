Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd:
    Fn::Equals:
    - {Ref: Env}
    - prod
Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn:
        Fn::GetAtt: [Role, Arn]
      ContainerDefinitions:
      - Name: web
        Secrets:
        - {Name: DB, ValueFrom: '/shop/db:3', Type: SecureString}
      PinnedSecrets:
        LogicalId: Task
        Policies:
        - 6fa3d251a93f2a5d
        - {Ref: Env}
        After:
        - Fn::If:
          - IsProd
          - {Ref: ProdPolicy}
          - {Ref: 'AWS::NoValue'}
        Unordered: [RunsTask]
    DependsOn: [Policy, RolePinnedSecrets]
  SecondPinned:
    Type: Custom::PinnedTaskDefinition
    Metadata:
      PinnedSecrets: {Enabled: true}
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: {'Fn::Sub': 'arn:aws:iam::${AWS::AccountId}:role/${Role}'}
      PinnedSecrets:
        LogicalId: Second
        Policies:
        - 6fa3d251a93f2a5d
        - {Ref: Env}
        After:
        - Fn::If:
          - IsProd
          - {Ref: ProdPolicy}
          - {Ref: 'AWS::NoValue'}
    DependsOn: [Policy, RunsTask, RolePinnedSecrets]
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement:
        - Effect: Allow
          Principal: {Service: ecs-tasks.amazonaws.com}
          Action: sts:AssumeRole
        - Sid: PinnedSecretsAROAPROVIDER
          Effect: Allow
          Principal: {AWS: 'arn:aws:iam::123456789012:role/pinned-secrets-us-east-1'}
          Action: sts:AssumeRole
      Tags:
      - Key: pinned-secrets
        Value:
          Fn::Join:
          - '-'
          - - Fn::Select:
              - 2
              - Fn::Split:
                - /
                - {Ref: 'AWS::StackId'}
            - Role
  Policy:
    Type: AWS::IAM::Policy
    Properties:
      Roles:
      - {Ref: Role}
      PolicyDocument:
        Statement:
        - Resource: {'Fn::Sub': '${Env}/*'}
  ProdPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: IsProd
    Properties:
      RoleName: {Ref: Role}
  RunsTask:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles:
      - {Ref: Role}
      PolicyDocument:
        Statement:
        - Resource: {Ref: TaskPinned}
  RolePinnedSecrets:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: pinned-secrets-snapshots
      Roles:
      - {Ref: Role}
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
        - Effect: Allow
          Action: ssm:GetParameters
          Resource:
            Fn::Join:
            - ''
            - - {'Fn::Sub': 'arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ecs-pin/'}
              - Fn::Join:
                - '-'
                - - Fn::Select:
                    - 2
                    - Fn::Split:
                      - /
                      - {Ref: 'AWS::StackId'}
                  - Role
              - /*
