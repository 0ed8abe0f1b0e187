variable "family" {
  description = "The task definition's family. The role and the stack are named after it."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z][A-Za-z0-9-]{0,37}$", var.family))
    error_message = "The family must start with a letter, and have at most 38 letters, digits and hyphens."
  }
}

variable "containers" {
  description = "The ContainerDefinitions, as CloudFormation spells them. A secret's ValueFrom may end in :version."
  type        = any

  validation {
    condition = can([
      for container in var.containers :
      [container.Name, [for secret in lookup(container, "Secrets", []) : [secret.Name, secret.ValueFrom]]]
    ])
    error_message = "Spell the keys as CloudFormation does: [{ Name, Image, Secrets = [{ Name, ValueFrom }] }]."
  }
}

variable "properties" {
  description = "Other properties of AWS::ECS::TaskDefinition, such as Cpu, Memory and TaskRoleArn."
  type        = any
  default     = {}

  validation {
    condition = length(setintersection(
      keys(var.properties), ["Family", "ContainerDefinitions", "ExecutionRoleArn", "PinnedSecrets", "ServiceToken"]
    )) == 0
    error_message = "The module sets Family, ContainerDefinitions, ExecutionRoleArn, PinnedSecrets and ServiceToken."
  }
}

variable "settings" {
  description = "The resource's PinnedSecrets settings. PinAll is on unless you turn it off. With AutoRepin, ignore changes to the service's task_definition."
  type        = any
  default     = {}

  validation {
    condition     = try(var.settings.KeepRevisions, 2) > 1
    error_message = "KeepRevisions must be above 1, since the stack finishes before Terraform moves the service."
  }
}

variable "kms_key_arns" {
  description = "The customer managed keys that encrypt the secrets."
  type        = list(string)
  default     = []
}

variable "permissions_boundary" {
  description = "The ARN of your team's boundary. The role's namespace starts with the family, so start that with the team's prefix."
  type        = string
  default     = null
}

variable "provider_stack" {
  description = "The name of the Pinned Secrets provider's stack in this region."
  type        = string
  default     = "pinned-secrets"
}
