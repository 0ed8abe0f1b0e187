# The template's settings are defaults. A parameter of this same stack is pinned at deploy time.
Metadata:
  PinnedSecrets: {PinAll: true, KeepRevisions: 5}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Metadata:
      PinnedSecrets: {Exclude: [LOOSE], KeepRevisions: "3", AnalyzePolicies: false, EditRole: false}
    Properties:
      ExecutionRoleArn: !Ref Role
      ContainerDefinitions:
        - Name: web
          Secrets:
            - {Name: PINNED, ValueFrom: /shop/plain}
            - {Name: LOOSE, ValueFrom: /shop/db}
            - {Name: OWN, ValueFrom: /shop/own}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: sts:AssumeRole}
  Own:
    Type: AWS::SSM::Parameter
    Properties: {Name: /shop/own, Type: String, Value: x}
  Disabled:
    Type: AWS::ECS::TaskDefinition
    Metadata: {PinnedSecrets: {Enabled: false}}
