# The role is one level too deep.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions:
        - Name: web
          ExecutionRoleArn: exec
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
