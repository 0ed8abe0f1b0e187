# A Fargate service with two pinned secrets. Create the two SecureString parameters first.
AWSTemplateFormatVersion: "2010-09-09"
Transform: PinnedSecrets

Parameters:
  Image:
    Type: String
    Default: nginx:1.27.3
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>

Resources:
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/prod/*

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Ref AWS::StackName
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "256"
      Memory: "512"
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: !Ref Image
          Environment:
            - {Name: STAGE, Value: prod}
            - {Name: API_KEY, Value: "{{resolve:ssm-secure:/shop/prod/api-key:1}}"}
            - {Name: DB_PASSWORD, Value: "{{resolve:ssm-secure:/shop/prod/db-password}}"}

  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName

  Service:
    Type: AWS::ECS::Service
    Properties:
      ServiceName: web
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      DesiredCount: 1
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: !Ref Subnets
          AssignPublicIp: ENABLED

Outputs:
  TaskDefinition:
    Value: !Ref Task
