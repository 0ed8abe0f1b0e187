# A variable for part of the name, the whole name or the version.
Parameters:
  Env: {Type: String, Default: prod}
  Version: {Type: Number, Default: 2}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: PART, Value: !Sub "{{resolve:ssm-secure:/shop/${Env}/db}}"}
            - {Name: WHOLE, Value: !Sub ["{{resolve:ssm-secure:${Name}}}", {Name: /shop/db}]}
            - {Name: VERSION, Value: !Sub "{{resolve:ssm-secure:/shop/db:${Version}}}"}
            - {Name: ESCAPED, Value: !Sub "${!Env}={{resolve:ssm-secure:/shop/db:1}}"}
