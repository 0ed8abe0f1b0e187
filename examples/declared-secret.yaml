# A whole Fargate service, with a secret that the template generates. It needs only the provider:
#
#   sam build && sam deploy --parameter-overrides WritableNames='/shop/*'
#   aws cloudformation deploy --stack-name shop --template-file examples/declared-secret.yaml --capabilities CAPABILITY_IAM
#
# Its one task costs money until you delete the stack. Nothing can connect to it.
AWSTemplateFormatVersion: "2010-09-09"
Transform: PinnedSecrets

Parameters:
  Image:
    Type: String
    Default: public.ecr.aws/nginx/nginx:1.27

Resources:
  SessionKey:
    Type: PinnedSecrets::SecureString
    Properties:
      Name: !Sub /shop/${AWS::StackName}/session-key
      Generate: {Length: 40, Serial: 1}  # Raise Serial to rotate.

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
              - {Effect: Allow, Action: ssm:GetParameters, Resource: !GetAtt SessionKey.Arn}

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "256"
      Memory: "512"
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: !Ref Image
          Environment:
            - {Name: SESSION_KEY, Value: !Sub "{{resolve:ssm-secure:${SessionKey}}}"}

  Cluster:
    Type: AWS::ECS::Cluster

  Service:
    Type: AWS::ECS::Service
    DependsOn: [RouteOut, SubnetRoutes]
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      DesiredCount: 1
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: [!Ref Subnet]
          SecurityGroups: [!GetAtt NoWayIn.GroupId]
          AssignPublicIp: ENABLED

  # One public subnet, so that the task can fetch its image and its secret.
  Network:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/24

  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Network
      CidrBlock: 10.0.0.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]

  NoWayIn:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Outbound traffic only
      VpcId: !Ref Network

  Gateway:
    Type: AWS::EC2::InternetGateway

  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties:
      VpcId: !Ref Network
      InternetGatewayId: !Ref Gateway

  Routes:
    Type: AWS::EC2::RouteTable
    Properties:
      VpcId: !Ref Network

  RouteOut:
    Type: AWS::EC2::Route
    DependsOn: GatewayAttachment
    Properties:
      RouteTableId: !Ref Routes
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref Gateway

  SubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties:
      SubnetId: !Ref Subnet
      RouteTableId: !Ref Routes

Outputs:
  TaskDefinition:
    Value: !Ref Task
  SessionKeyVersion:
    Value: !GetAtt SessionKey.Version
