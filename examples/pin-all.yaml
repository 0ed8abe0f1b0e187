# A template that already uses Secrets. Only Transform and Metadata were added.
AWSTemplateFormatVersion: "2010-09-09"
Transform: PinnedSecrets
Metadata:
  PinnedSecrets:
    PinAll: true
    Exclude: [API_KEY]

Resources:
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}

  ReadSecrets:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: secrets
      Roles: [!Ref ExecutionRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/prod/*

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: nginx:1.27.3
          Memory: 128
          Secrets:
            - {Name: DB_PASSWORD, ValueFrom: /shop/prod/db-password}
            - {Name: API_KEY, ValueFrom: /shop/prod/api-key}

Outputs:
  TaskDefinition:
    Value: !Ref Task
