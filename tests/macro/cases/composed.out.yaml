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
        - Name: URL
          Parts:
          - {Text: 'postgres://'}
          - {ValueFrom: 'login:SecretString:user', Type: SecretsManager}
          - {Text: ':'}
          - ValueFrom: /shop/db:7
            Type: SecureString
            LookedUp: {Parameter: 'arn:aws:ssm:us-east-1:123456789012:parameter/shop/db', Modified: '1700000000000'}
          - Text:
              Fn::Join:
              - ''
              - - '@'
                - Fn::GetAtt: [Db, Endpoint.Address]
                - /x
      PinnedSecrets: {LogicalId: Task, Deploy: REQUEST_ID}
  Db: {Type: 'AWS::RDS::DBCluster'}
