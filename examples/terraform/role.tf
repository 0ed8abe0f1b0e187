# The execution role. It may read the secrets that the containers name, and its own snapshots.

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

data "aws_iam_role" "provider" {
  name = basename(data.aws_cloudformation_stack.provider.outputs["ProviderRoleArn"])
}

locals {
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  root      = "arn:${local.partition}:ssm:${local.region}:${data.aws_caller_identity.current.account_id}:parameter"

  # No other role has this name, so it also serves as the role's namespace for snapshots.
  role_name = "${var.family}-${local.region}-execution"

  entries = flatten([
    for container in var.containers : [try(container.Secrets, []), try(container.LogConfiguration.SecretOptions, [])]
  ])
  sources = concat(
    [for entry in local.entries : entry.ValueFrom],
    flatten([for container in var.containers : try([container.RepositoryCredentials.CredentialsParameter], [])]),
  )
  source_arns = [
    for source in local.sources : startswith(source, "arn:") ? source : "${local.root}/${trimprefix(source, "/")}"
  ]

  # Each ARN without the version, label or JSON key that may follow it.
  parameters = flatten([for arn in local.source_arns : regexall("^arn:[^:]+:ssm:[^:]+:[^:]+:[^:]+", arn)])
  secrets    = flatten([for arn in local.source_arns : regexall("^arn:[^:]+:secretsmanager:[^:]+:[^:]+:secret:[^:]+", arn)])

  grants = {
    "ssm:GetParameters"             = concat(local.parameters, ["${local.root}/ecs-pin/${local.role_name}/*"])
    "secretsmanager:GetSecretValue" = local.secrets
    "kms:Decrypt"                   = var.kms_key_arns
  }
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for action, arns in local.grants : { Effect = "Allow", Action = action, Resource = distinct(arns) }
      if length(arns) > 0
    ]
  })
}

resource "aws_iam_role" "execution" {
  name                 = local.role_name
  permissions_boundary = var.permissions_boundary
  tags                 = { pinned-secrets = local.role_name }

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = { Service = "ecs-tasks.amazonaws.com" }
        Action    = "sts:AssumeRole"
      },
      {
        # A reinstall makes a new provider role. Its id here makes the next apply write the policy again.
        Sid       = "PinnedSecrets${data.aws_iam_role.provider.unique_id}"
        Effect    = "Allow"
        Principal = { AWS = data.aws_iam_role.provider.arn }
        Action    = "sts:AssumeRole"
      },
    ]
  })
}

resource "aws_iam_role_policy" "secrets" {
  name   = "secrets"
  role   = aws_iam_role.execution.name
  policy = local.policy
}

resource "aws_iam_role_policy_attachment" "execution" {
  role       = aws_iam_role.execution.name
  policy_arn = "arn:${local.partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy"
}
