# What the macro gets when it is listed before AWS::LanguageExtensions.
Resources:
  Fn::ForEach::Tasks:
    - Name
    - [A, B]
    - Task${Name}:
        Type: AWS::ECS::TaskDefinition
        Properties:
          ContainerDefinitions:
            - Environment: [{Name: DB, Value: !Sub "{{resolve:ssm-secure:/shop/${Name}}}"}]
