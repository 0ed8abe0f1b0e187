# The resource alone, with no Transform. Prepare the role first: pinned-secrets onboard ROLE
AWSTemplateFormatVersion: "2010-09-09"

Parameters:
  ExecutionRoleArn:
    Type: String
  Version:
    Type: String
    Default: "1"

Resources:
  Task:
    Type: Custom::PinnedTaskDefinition
    Properties:
      ServiceToken: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      PinnedSecrets:
        KeepRevisions: 5
      ExecutionRoleArn: !Ref ExecutionRoleArn
      ContainerDefinitions:
        - Name: web
          Image: nginx:1.27.3
          Memory: 128
          Secrets:
            - Name: DB_PASSWORD
              ValueFrom: !Sub /shop/prod/db-password:${Version}

Outputs:
  TaskDefinition:
    Value: !GetAtt Task.TaskDefinitionArn
