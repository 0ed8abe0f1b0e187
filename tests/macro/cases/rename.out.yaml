Parameters:
  Env: {Type: String, Default: prod}
Conditions:
  IsProd:
    Fn::Equals:
    - {Ref: Env}
    - prod
Resources:
  TaskPinned:
    Type: Custom::PinnedTaskDefinition
    Condition: IsProd
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Metadata: {Note: Task}
    Properties:
      ServiceToken: arn:aws:lambda:us-east-1:123456789012:function:pinned-secrets-task-definition
      ServiceTimeout: 960
      ExecutionRoleArn: exec
      ContainerDefinitions:
      - Name: web
        DependsOn:
        - {ContainerName: Task, Condition: START}
        Secrets:
        - {Name: DB, ValueFrom: '/shop/db:3', Type: SecureString}
      PinnedSecrets: {LogicalId: Task}
  User:
    Type: Custom::User
    DependsOn: TaskPinned
    Properties:
      Follow:
      - {Ref: TaskPinned}
      - Fn::GetAtt: [TaskPinned, TaskDefinitionArn]
      - {'Fn::GetAtt': TaskPinned.TaskDefinitionArn}
      - {'Fn::Sub': '${TaskPinned} ${TaskPinned.TaskDefinitionArn}'}
      - Fn::Sub:
        - ${Inner}
        - Inner: {Ref: TaskPinned}
      - Fn::Sub:
        - ${Task} ${TaskPinned}
        - TaskPinned: would-capture
          Task: {Ref: TaskPinned}
      Stay:
      - Task
      - ${Task}
      - {'Fn::Sub': '${!Task} ${TaskRole}'}
      - Fn::Sub:
        - ${Task}
        - {Task: shadow}
      - {DependsOn: Task}
Outputs:
  Task:
    Condition: IsProd
    Value: {Ref: TaskPinned}
