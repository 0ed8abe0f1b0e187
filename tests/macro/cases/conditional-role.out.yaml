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
        Fn::If:
        - IsProd
        - Fn::GetAtt: [Role, Arn]
        - shared
      ContainerDefinitions:
      - Name: web
        Secrets:
        - {Name: DB, ValueFrom: '/shop/db:3', Type: SecureString}
      PinnedSecrets:
        LogicalId: Task
        Policies: [6b7372895b9c8727]
        After:
        - Fn::If:
          - IsProd
          - {Ref: RolePinnedSecrets}
          - {Ref: 'AWS::NoValue'}
    DependsOn: [SharedPolicy]
  Role:
    Type: AWS::IAM::Role
    Condition: IsProd
    Properties:
      Tags:
      - {Key: pinned-secrets, Value: shop}
      AssumeRolePolicyDocument:
        Statement:
        - Effect: Allow
          Principal: {Service: ecs-tasks.amazonaws.com}
          Action: sts:AssumeRole
        - Sid: PinnedSecretsAROAPROVIDER
          Effect: Allow
          Principal: {AWS: 'arn:aws:iam::123456789012:role/pinned-secrets-us-east-1'}
          Action: sts:AssumeRole
  SharedPolicy:
    Type: AWS::IAM::Policy
    Properties:
      Roles: [shared]
  RolePinnedSecrets:
    Type: AWS::IAM::Policy
    Condition: IsProd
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
              - shop
              - /*
