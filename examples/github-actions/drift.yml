# Fails each night on which the cluster differs from the stack's state. It changes neither.
# Copy it to .github/workflows/, and set the two secrets and STACK.
name: Drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  STACK: prod

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # Without a command, this only installs the CLI.
      - uses: pulumi/actions@v6
      - run: npm ci

      - name: Drift
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          # Read-only credentials are enough.
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          npx --no kube-storage drift --id "$STACK" -- --stack "$STACK" >> "$GITHUB_STEP_SUMMARY"
