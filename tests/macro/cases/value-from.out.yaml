Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: exec
      ContainerDefinitions:
      - Name: web
        Secrets:
        - {Name: VERSION, ValueFrom: '/shop/db:3'}
        - Name: ARN
          ValueFrom: {'Fn::Sub': 'arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/db:2'}
        - {Name: LABEL, ValueFrom: '/shop/db:live'}
        - {Name: FLOATING, ValueFrom: /shop/db}
        - {Name: NATIVE, ValueFrom: 'login:SecretString:user', Type: SecretsManager}
      PinnedSecrets: {LogicalId: Task, Deploy: REQUEST_ID}
