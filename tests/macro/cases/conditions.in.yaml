# Fn::If round a value, an item and a list. A missing parameter in a branch not taken is no error.
Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
  IsEu: !Equals [!Ref AWS::Region, eu-west-1]
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment: !If
            - IsProd
            - - {Name: LIST, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
              - {Name: VALUE, Value: !If [IsEu, "{{resolve:ssm-secure:/shop/missing}}", plain]}
              - !If [IsEu, !Ref AWS::NoValue, {Name: !Sub "${Env}_ITEM", Value: "{{resolve:ssm-secure:/shop/db:1}}"}]
            - !Ref AWS::NoValue
          Secrets: !If [IsEu, [{Name: OLD, ValueFrom: /shop/old}], !Ref AWS::NoValue]
