# Previews a stack on each pull request and keeps one comment up to date.
# Copy it to .github/workflows/, and set the two secrets and STACK.
name: Preview

# A preview runs the pull request's code with your credentials, so never use pull_request_target.
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  STACK: prod

jobs:
  preview:
    # Forks get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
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

      - name: Preview
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          # Read-only credentials are enough.
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          npx --no kube-storage preview --id "$STACK" --commit "$COMMIT" -- --stack "$STACK" > "$RUNNER_TEMP/report.md"

      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          REPORT: ${{ runner.temp }}/report.md
          OURS: '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
        run: |
          test -s "$REPORT"
          cat "$REPORT" >> "$GITHUB_STEP_SUMMARY"
          issues="repos/$GITHUB_REPOSITORY/issues"
          ids="$(MARKER="$(head -n 1 "$REPORT")" gh api --paginate "$issues/$NUMBER/comments" --jq "$OURS")"
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$REPORT"
          elif ! grep -q '^### No changes' "$REPORT"; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$REPORT"
          fi
