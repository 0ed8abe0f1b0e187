# A parameter still chooses the entry.
Parameters:
  Env: {Type: String, Default: prod}
Mappings:
  Db:
    prod: {Password: "{{resolve:ssm-secure:/shop/db:3}}"}
    dev: {Password: not-a-secret}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: FIXED, Value: !FindInMap [Db, prod, Password]}
            - {Name: CHOSEN, Value: !FindInMap [Db, !Ref Env, Password]}
