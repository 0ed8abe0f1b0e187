Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd:
    Fn::Equals:
    - {Ref: Env}
    - prod
  IsEu:
    Fn::Equals:
    - {Ref: 'AWS::Region'}
    - eu-west-1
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
          Fn::If:
          - IsProd
          - - Fn::If:
              - IsEu
              - {Ref: 'AWS::NoValue'}
              - {Name: VALUE, Value: plain}
          - {Ref: 'AWS::NoValue'}
        Secrets:
          Fn::If:
          - IsEu
          - - {Name: OLD, ValueFrom: /shop/old}
            - Fn::If:
              - IsProd
              - {Name: LIST, ValueFrom: '/shop/db:3', Type: SecureString}
              - {Ref: 'AWS::NoValue'}
            - Fn::If:
              - IsProd
              - Fn::If:
                - IsEu
                - {Name: VALUE, ValueFrom: /shop/missing, Type: SecureString}
                - {Ref: 'AWS::NoValue'}
              - {Ref: 'AWS::NoValue'}
            - Fn::If:
              - IsProd
              - Fn::If:
                - IsEu
                - {Ref: 'AWS::NoValue'}
                - Name: {'Fn::Sub': '${Env}_ITEM'}
                  ValueFrom: /shop/db:1
                  Type: SecureString
              - {Ref: 'AWS::NoValue'}
          - - Fn::If:
              - IsProd
              - {Name: LIST, ValueFrom: '/shop/db:3', Type: SecureString}
              - {Ref: 'AWS::NoValue'}
            - Fn::If:
              - IsProd
              - Fn::If:
                - IsEu
                - {Name: VALUE, ValueFrom: /shop/missing, Type: SecureString}
                - {Ref: 'AWS::NoValue'}
              - {Ref: 'AWS::NoValue'}
            - Fn::If:
              - IsProd
              - Fn::If:
                - IsEu
                - {Ref: 'AWS::NoValue'}
                - Name: {'Fn::Sub': '${Env}_ITEM'}
                  ValueFrom: /shop/db:1
                  Type: SecureString
              - {Ref: 'AWS::NoValue'}
      PinnedSecrets: {LogicalId: Task}
