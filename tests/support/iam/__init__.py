"""IAM and KMS for the test account, which moto leaves out. It shares no code with the analysis that it judges.

| Caller                            | Its rights come from                                            |
| `Stack` and `account.session`     | `ProviderRole` in template.yaml                                 |
| `account.session_as("MacroRole")` | The role with that logical id in template.yaml                  |
| `account.cli(...)`                | The command's row in the manual's rights table                  |
| A role that the product assumes   | Its trust, policies, boundary and tags, and the session policy  |
| `account.receives(revision)`      | The revision's execution role                                   |

The policies of keys, secrets and repositories count too, as do `iam:PassRole` and the call to KMS that a service makes
for its caller. The KMS call of a write to Secrets Manager, service control policies and endpoint policies are left out.
A test's own calls, such as `account.ssm.put_parameter`, are always allowed.

`account.withhold`, `give` and `bound_provider` change the rights. The product gets by without some, so look at
`account.denied`. For a new call, give the right in template.yaml or the rights table, and see `requests.py`.
"""
