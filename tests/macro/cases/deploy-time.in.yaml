# The resource pins these, and Deploy makes it run.
Parameters:
  Hidden: {Type: String, NoEcho: true, Default: /missing}
  Indirect: {Type: "AWS::SSM::Parameter::Value<String>", Default: /missing}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: STACK, Value: !Sub "{{resolve:ssm-secure:/${AWS::StackName}/db}}"}
            - {Name: NO_ECHO, Value: !Sub "{{resolve:ssm-secure:${Hidden}}}"}
            - {Name: SSM_TYPED, Value: !Sub "{{resolve:ssm-secure:${Indirect}}}"}
            - {Name: IMPORT, Value: !Sub ["{{resolve:ssm-secure:${Name}}}", {Name: !ImportValue db-name}]}
