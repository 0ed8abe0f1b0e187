"""What CloudFormation calls: the macro, and the two custom resources with their one way to reply."""
