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

      - name: Refresh
        id: refresh
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          # Read-only credentials are enough.
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          code=0
          pulumi refresh --stack "$STACK" --preview-only --json > "$RUNNER_TEMP/refresh.json" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"

      - name: Report
        env:
          PULUMI_CODE: ${{ steps.refresh.outputs.code }}
        run: |
          npx --no -- kube-storage report "$RUNNER_TEMP/refresh.json" \
            --id "$STACK" --pulumi-exit-code "$PULUMI_CODE" --fail-on drift >> "$GITHUB_STEP_SUMMARY"
