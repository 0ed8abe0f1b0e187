# For unattended rotation, use AutoRepin (docs/automatic.md). This GitHub Actions workflow does what that doesn't: each
# weekday morning it updates the stacks that are behind, and prunes snapshots. Copy it to .github/workflows/.
#
# Set two variables on the repository:
#   PINNED_SECRETS_SOURCE  What pipx installs, such as git+<your copy's URL>@<a tag>.
#   REFRESH_ROLE_ARN       A role with the rights of status, refresh and prune, which docs/operations.md lists.
name: Refresh pinned secrets

on:
  schedule:
    - cron: "0 9 * * 1-5"  # A refresh replaces tasks, so run it while someone is watching.
  workflow_dispatch:

concurrency: refresh-pinned-secrets

permissions:
  id-token: write

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 55  # The role's session lasts an hour. The next run goes on where this one stopped.
    steps:
      - run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.PINNED_SECRETS_SOURCE }}
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.REFRESH_ROLE_ARN }}
          aws-region: us-east-1
      - name: Move each stack that is behind
        run: pinned-secrets refresh --yes
      - name: Fail if anything is still behind
        if: ${{ !cancelled() }}
        run: pinned-secrets status --fail-on-stale
      - name: Delete the snapshots that nothing uses
        if: ${{ !cancelled() }}
        run: pinned-secrets prune --yes
