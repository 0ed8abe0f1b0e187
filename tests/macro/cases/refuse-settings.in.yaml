# Unknown keys and wrong values.
Metadata:
  PinnedSecrets: {Pinall: true}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Metadata:
      PinnedSecrets: {KeepRevisions: 0, Exclude: DB, Enabled: !Ref Flag}
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
