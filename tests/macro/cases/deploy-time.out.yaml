Parameters:
  Hidden: {Type: String, NoEcho: true, Default: /missing}
  Indirect: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /missing}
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
        - Name: STACK
          ValueFrom:
            Fn::Join:
            - ''
            - - /
              - {Ref: 'AWS::StackName'}
              - /db
          Type: SecureString
        - Name: NO_ECHO
          ValueFrom: {Ref: Hidden}
          Type: SecureString
        - Name: SSM_TYPED
          ValueFrom: {Ref: Indirect}
          Type: SecureString
        - Name: IMPORT
          ValueFrom: {'Fn::ImportValue': db-name}
          Type: SecureString
      PinnedSecrets: {LogicalId: Task, Deploy: REQUEST_ID}
