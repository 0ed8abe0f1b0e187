# A revision that keeps its image as well as its secret. First create the SecureString parameter, and push an image to
# the ECR repository shop/web with the tag prod.
AWSTemplateFormatVersion: "2010-09-09"
Transform: PinnedSecrets

Resources:
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/prod/*
              - Effect: Allow
                Action: ecr:GetAuthorizationToken
                Resource: "*"
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/shop/web

  Task:
    Type: AWS::ECS::TaskDefinition
    Metadata:
      PinnedSecrets:
        PinImages: true
    Properties:
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: !Sub ${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/shop/web:prod
          Memory: 128
          Environment:
            - {Name: DB_PASSWORD, Value: "{{resolve:ssm-secure:/shop/prod/db-password}}"}

Outputs:
  TaskDefinition:
    Value: !Ref Task
