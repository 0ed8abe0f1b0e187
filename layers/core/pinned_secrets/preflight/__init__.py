"""What metadata decides about a task definition. It knows no CloudFormation event, and reads no value."""
