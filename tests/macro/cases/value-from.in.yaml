# A hand-written version or label is enough to take the definition over.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: NATIVE, Value: "{{resolve:secretsmanager:login:SecretString:user}}"}
          Secrets:
            - {Name: VERSION, ValueFrom: "/shop/db:3"}
            - {Name: ARN, ValueFrom: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/db:2"}
            - {Name: LABEL, ValueFrom: "/shop/db:live"}
            - {Name: FLOATING, ValueFrom: /shop/db}
