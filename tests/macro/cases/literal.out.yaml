Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: exec
      ContainerDefinitions:
      - Name: web
        Environment:
        - {Name: PLAIN, Value: text}
        - {Name: SSM, Value: '{{resolve:ssm:/shop/left-alone}}'}
        Secrets:
        - {Name: VERSION, ValueFrom: '/shop/db:3', Type: SecureString}
        - Name: CURRENT
          ValueFrom: /shop/db:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/db', Modified: '1700000000000'}
        - Name: NO_SLASH
          ValueFrom: flat:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/flat', Modified: '1700000000000'}
        - Name: OTHER_REGION
          ValueFrom: arn:aws:ssm:eu-west-1:123456789012:parameter/shop/db:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:eu-west-1:123456789012:parameter/shop/db', Modified: '1700000000000'}
      PinnedSecrets: {LogicalId: Task}
