Parameters:
  Env: {Type: String, Default: prod}
  Version: {Type: Number, Default: 2}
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
        - Name: PART
          ValueFrom:
            Fn::Join:
            - ''
            - - /shop/
              - {Ref: Env}
              - /db:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/prod/db', Modified: '1700000000000'}
        - Name: WHOLE
          ValueFrom: /shop/db:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/db', Modified: '1700000000000'}
        - Name: VERSION
          ValueFrom:
            Fn::Join:
            - ''
            - - '/shop/db:'
              - {Ref: Version}
          Type: SecureString
        - Name: ESCAPED
          Parts:
          - {Text: '${Env}='}
          - {ValueFrom: '/shop/db:1', Type: SecureString}
      PinnedSecrets: {LogicalId: Task}
