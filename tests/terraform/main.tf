# A user's new service, with its secrets, made in one apply. The environment points the provider at the emulator.

variable "password" {
  type = string
}

variable "keep_revisions" {
  type    = number
  default = 5
}

resource "aws_kms_key" "shop" {}

resource "aws_ssm_parameter" "password" {
  name   = "/shop/password"
  type   = "SecureString"
  key_id = aws_kms_key.shop.arn
  value  = var.password
}

module "task" {
  source = "../../examples/terraform"

  family       = "shop"
  kms_key_arns = [aws_kms_key.shop.arn]
  settings     = { KeepRevisions = var.keep_revisions }
  properties   = { Cpu = "256", Memory = "512" }
  containers = [
    {
      Name        = "web"
      Image       = "nginx:1.27.3"
      Environment = [{ Name = "STAGE", Value = "prod" }]
      Secrets = [
        { Name = "PASSWORD", ValueFrom = "${aws_ssm_parameter.password.arn}:${aws_ssm_parameter.password.version}" },
        { Name = "API_KEY", ValueFrom = "/shop/api-key" },
      ]
    },
    {
      Name  = "sidecar"
      Image = "busybox:1.37"
      LogConfiguration = {
        LogDriver     = "splunk"
        SecretOptions = [{ Name = "splunk-token", ValueFrom = "${data.aws_secretsmanager_secret.splunk.arn}:token::" }]
      }
    },
  ]
}

data "aws_secretsmanager_secret" "splunk" {
  name = "shop/splunk"
}

# It stands in for a service, which the AWS provider can't create on the emulator.
resource "terraform_data" "service" {
  input = module.task.task_definition_arn
}

output "running" {
  value = terraform_data.service.output
}
