# References that can't be moved.
Parameters:
  Password: {Type: String, Default: "{{resolve:ssm-secure:/shop/db:3}}"}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: BASE64, Value: !Base64 "{{resolve:ssm-secure:/shop/db:3}}"}
            - {Name: PARAMETER, Value: !Ref Password}
