# Options become SecretOptions.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          LogConfiguration:
            LogDriver: splunk
            Options: {splunk-url: "https://example.com", splunk-token: "{{resolve:ssm-secure:/shop/splunk:2}}"}
