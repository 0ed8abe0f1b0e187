# A shared role is prepared once. Policies come first, unless that would close a cycle.
Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: !GetAtt Role.Arn
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
  Second:
    Type: AWS::ECS::TaskDefinition
    Metadata: {PinnedSecrets: {Enabled: true}}
    Properties:
      ExecutionRoleArn: !Sub arn:aws:iam::${AWS::AccountId}:role/${Role}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
  Policy:
    Type: AWS::IAM::Policy
    Properties: {Roles: [!Ref Role], PolicyDocument: {Statement: [{Resource: !Sub "${Env}/*"}]}}
  ProdPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: IsProd
    Properties: {RoleName: !Ref Role}
  RunsTask:
    Type: AWS::IAM::ManagedPolicy
    Properties: {Roles: [!Ref Role], PolicyDocument: {Statement: [{Resource: !Ref Task}]}}
