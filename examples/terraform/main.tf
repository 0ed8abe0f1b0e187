# A pinned task definition and its execution role, in one apply.

terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

data "aws_cloudformation_stack" "provider" {
  name = var.provider_stack
}

# Only CloudFormation can drive the custom resource, so the definition has a stack of its own.
resource "aws_cloudformation_stack" "task" {
  name = "${var.family}-task-definition"

  template_body = jsonencode({
    Resources = {
      Task = {
        Type = "Custom::PinnedTaskDefinition"
        Properties = merge(var.properties, {
          ServiceToken         = data.aws_cloudformation_stack.provider.outputs["ServiceToken"]
          ServiceTimeout       = 960
          Family               = var.family
          ExecutionRoleArn     = aws_iam_role.execution.arn
          ContainerDefinitions = var.containers
          PinnedSecrets = merge({ PinAll = true }, var.settings, {
            # An edit to the role's rights makes the provider check them again.
            Policies = sha256(local.policy)
          })
        })
      }
    }
    Outputs = {
      TaskDefinition = { Value = { Ref = "Task" } }
    }
  })

  # The provider reads the secrets as the role, so the role must have its rights first.
  depends_on = [aws_iam_role_policy.secrets, aws_iam_role_policy_attachment.execution]
}
