Metadata:
  PinnedSecrets: {PinAll: true, KeepRevisions: 5}
Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Metadata:
      PinnedSecrets:
        Exclude: [LOOSE]
        KeepRevisions: '3'
        AnalyzePolicies: false
        EditRole: false
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: {Ref: Role}
      ContainerDefinitions:
      - Name: web
        Secrets:
        - Name: PINNED
          ValueFrom: /shop/plain:7
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/plain', Modified: '1700000000000'}
        - {Name: LOOSE, ValueFrom: /shop/db}
        - {Name: OWN, ValueFrom: /shop/own}
      PinnedSecrets:
        LogicalId: Task
        PinAll: true
        Exclude: [LOOSE]
        KeepRevisions: 3
        AnalyzePolicies: false
        Policies: [6a50cc70bf56a480]
        Writers: ['bc8f18a733af13ca']
        Deploy: REQUEST_ID
    DependsOn: [Own, Role]
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement:
          Effect: Allow
          Principal: {Service: ecs-tasks.amazonaws.com}
          Action: sts:AssumeRole
  Own:
    Type: AWS::SSM::Parameter
    Properties: {Name: /shop/own, Type: String, Value: x}
  Disabled:
    Type: AWS::ECS::TaskDefinition
    Metadata:
      PinnedSecrets: {Enabled: false}
