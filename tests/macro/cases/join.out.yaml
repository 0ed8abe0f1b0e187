Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd:
    Fn::Equals:
    - {Ref: Env}
    - prod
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
        - {Name: COLONS, ValueFrom: '/shop/db:3', Type: SecureString}
        - Name: BRACES
          ValueFrom:
            Fn::Join:
            - ''
            - - /shop/
              - {Ref: Env}
              - :3
          Type: SecureString
        - Name: OPTIONAL
          ValueFrom:
            Fn::Join:
            - ''
            - - /shop
              - Fn::If: [IsProd, /live, '']
              - /db:7
          Type: SecureString
          LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/live/db', Modified: '1700000000000'}
      PinnedSecrets: {LogicalId: Task}
