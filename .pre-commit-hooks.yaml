- id: pinned-secrets-lint
  name: cfn-lint with the Pinned Secrets rules
  description: Lints CloudFormation templates as the PinnedSecrets macro will read them. Needs no credentials.
  entry: cfn-lint --append-rules=pinned_secrets_tools.lint --template
  language: python
  files: (^|/)template\.(json|ya?ml)$
