"""The command line, the cfn-lint rules and the demo. None of this goes into the Lambda layer."""
