"""IAM and KMS for the test account, which moto leaves out. It shares no code with the analysis that it judges."""
