# The CodeDeploy hook.
Hooks:
  Deploy: {Type: AWS::CodeDeploy::BlueGreen}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
