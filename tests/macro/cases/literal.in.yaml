# Whole values, with and without a version.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: PLAIN, Value: text}
            - {Name: SSM, Value: "{{resolve:ssm:/shop/left-alone}}"}
            - {Name: VERSION, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
            - {Name: CURRENT, Value: "{{resolve:ssm-secure:/shop/db}}"}
            - {Name: NO_SLASH, Value: "{{resolve:ssm-secure:flat}}"}
            - {Name: OTHER_REGION, Value: "{{resolve:ssm-secure:arn:aws:ssm:eu-west-1:123456789012:parameter/shop/db}}"}
          Secrets: []
