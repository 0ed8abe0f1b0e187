# References that CloudFormation would refuse or pass on as text.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - {Name: COLON, Value: "{{resolve:ssm-secure:/shop/db:}}"}
            - {Name: ZERO, Value: !Sub "{{resolve:ssm-secure:/${AWS::StackName}/db:0}}"}
            - {Name: SPACES, Value: "{{ resolve:ssm-secure:/shop/db:3 }}"}
            - {Name: INNER_SPACE, Value: "{{resolve:ssm-secure: /shop/db}}"}
            - {Name: UNCLOSED, Value: "{{resolve:ssm-secure:/shop/db:3"}
            - {Name: NESTED, Value: "{{resolve:ssm-secure:{{resolve:ssm:name}}}}"}
            - {Name: EMPTY, Value: "{{resolve:ssm-secure:}}"}
            - {Name: BOTH, Value: "{{resolve:secretsmanager:login:SecretString:user:AWSCURRENT:1234}}"}
