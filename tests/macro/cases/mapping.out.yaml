Parameters:
  Env: {Type: String, Default: prod}
Mappings:
  Db:
    prod: {Password: '{{resolve:ssm-secure:/shop/db:3}}'}
    dev: {Password: not-a-secret}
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
        - Fn::If:
          - PinnedSecrets39ce265bb1
          - {Ref: 'AWS::NoValue'}
          - Name: CHOSEN
            Value:
              Fn::FindInMap:
              - Db
              - {Ref: Env}
              - Password
        Secrets:
        - {Name: FIXED, ValueFrom: '/shop/db:3', Type: SecureString}
        - Fn::If:
          - PinnedSecrets39ce265bb1
          - {Name: CHOSEN, ValueFrom: '/shop/db:3', Type: SecureString}
          - {Ref: 'AWS::NoValue'}
      PinnedSecrets: {LogicalId: Task}
Conditions:
  PinnedSecrets39ce265bb1:
    Fn::Equals:
    - {Ref: Env}
    - prod
