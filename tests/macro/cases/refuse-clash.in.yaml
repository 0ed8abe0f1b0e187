# The ids that the macro needs are taken.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: !Ref Role
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
  TaskPinned: {Type: AWS::SNS::Topic}
  RolePinnedSecrets: {Type: AWS::SNS::Topic}
