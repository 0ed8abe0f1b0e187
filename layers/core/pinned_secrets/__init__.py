"""Amazon ECS task definitions that keep the secrets they were deployed with."""
