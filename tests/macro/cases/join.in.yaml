# Any delimiter, split anywhere.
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
          Environment:
            - {Name: COLONS, Value: !Join [":", ["{{resolve", ssm-secure, /shop/db, "3}}"]]}
            - {Name: BRACES, Value: !Join ["", ["{", "{res", "olve:ssm-secure:/shop/", !Ref Env, ":3}", "}"]]}
            - {Name: OPTIONAL, Value: !Join [/, ["{{resolve:ssm-secure:/shop", !If [IsProd, live, !Ref AWS::NoValue], "db}}"]]}
