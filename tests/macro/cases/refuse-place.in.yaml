# Places where ECS has no secrets.
Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Image: "{{resolve:ssm-secure:/shop/db:3}}"
          Command: [run, !Join ["", ["{{resolve:ssm-", "secure:/shop/db}}"]]]
          DockerLabels: {token: !If [IsProd, "{{resolve:secretsmanager:login}}", none]}
          HealthCheck: {Command: [CMD, "check {{resolve:ssm-secure:/shop/db:3}}"]}
