# The grant has the role's condition, and the role's own tag is its namespace.
Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: !If [IsProd, !GetAtt Role.Arn, shared]
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
  Role:
    Type: AWS::IAM::Role
    Condition: IsProd
    Properties:
      Tags: [{Key: pinned-secrets, Value: shop}]
      AssumeRolePolicyDocument:
        Statement: {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
  SharedPolicy:
    Type: AWS::IAM::Policy
    Properties: {Roles: [shared]}
