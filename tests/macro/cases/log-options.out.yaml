Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: exec
      ContainerDefinitions:
      - Name: web
        LogConfiguration:
          LogDriver: splunk
          Options: {splunk-url: 'https://example.com'}
          SecretOptions:
          - {Name: splunk-token, ValueFrom: '/shop/splunk:2', Type: SecureString}
      PinnedSecrets: {LogicalId: Task}
