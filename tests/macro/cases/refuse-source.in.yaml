# Parameters that can't be pinned.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: MISSING, Value: "{{resolve:ssm-secure:/shop/missing}}"}
            - {Name: VERSION, Value: "{{resolve:ssm-secure:/shop/db:8}}"}
            - {Name: STRING, Value: "{{resolve:ssm-secure:/shop/plain}}"}
            - {Name: ACCOUNT, Value: "{{resolve:ssm-secure:arn:aws:ssm:us-east-1:999999999999:parameter/shop/db:1}}"}
