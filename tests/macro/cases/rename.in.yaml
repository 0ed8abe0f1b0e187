# References follow the new logical id, and what only looks like one does not.
Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Condition: IsProd
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Metadata: {Note: Task}
    Properties:
      ExecutionRoleArn: exec
      ContainerDefinitions:
        - Name: web
          DependsOn: [{ContainerName: Task, Condition: START}]
          Environment:
            - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
  User:
    Type: Custom::User
    DependsOn: Task
    Properties:
      Follow:
        - !Ref Task
        - !GetAtt Task.TaskDefinitionArn
        - Fn::GetAtt: Task.TaskDefinitionArn
        - !Sub "${Task} ${Task.TaskDefinitionArn}"
        - !Sub ["${Inner}", {Inner: !Ref Task}]
        - !Sub ["${Task} ${TaskPinned}", {TaskPinned: would-capture}]
      Stay:
        - Task
        - ${Task}
        - !Sub "${!Task} ${TaskRole}"
        - !Sub ["${Task}", {Task: shadow}]
        - {DependsOn: Task}
Outputs:
  Task: {Condition: IsProd, Value: !Ref Task}
