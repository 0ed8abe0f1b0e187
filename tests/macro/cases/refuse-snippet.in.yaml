# What the macro gets from Fn::Transform.
Environment:
  - {Name: DB, Value: "{{resolve:ssm-secure:/shop/db:3}}"}
