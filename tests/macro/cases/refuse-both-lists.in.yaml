# One name in Environment and in Secrets.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: PLAIN, Value: text}
            - {Name: MOVED, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
          Secrets:
            - {Name: PLAIN, ValueFrom: /shop/db}
            - {Name: MOVED, ValueFrom: /shop/db}
