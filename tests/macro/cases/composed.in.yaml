# References inside longer text.
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          Environment:
            - Name: URL
              Value: !Sub "postgres://{{resolve:secretsmanager:login:SecretString:user}}:{{resolve:ssm-secure:/shop/db}}@${Db.Endpoint.Address}/x"
  Db: {Type: AWS::RDS::DBCluster}
