# An execution role that lives outside the stack. The macro can't edit it, so run once:
#   pinned-secrets onboard ROLE
AWSTemplateFormatVersion: "2010-09-09"
Transform: PinnedSecrets

Parameters:
  ExecutionRoleArn:
    Type: String
  Stage:
    Type: String
    Default: prod

Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: !Ref ExecutionRoleArn
      ContainerDefinitions:
        - Name: web
          Image: nginx:1.27.3
          Memory: 128
          Environment:
            - Name: DATABASE_URL
              Value: !Sub "postgres://shop:{{resolve:ssm-secure:/shop/${Stage}/db-password}}@db.internal/shop"

Outputs:
  TaskDefinition:
    Value: !Ref Task
