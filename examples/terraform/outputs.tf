output "task_definition_arn" {
  description = "The revision's ARN, for a service's task_definition."
  value       = aws_cloudformation_stack.task.outputs["TaskDefinition"]
}

output "execution_role_arn" {
  description = "The execution role's ARN, for key policies and secret policies."
  value       = aws_iam_role.execution.arn
}

output "execution_role_name" {
  description = "The execution role's name, for attaching further policies."
  value       = aws_iam_role.execution.name
}
