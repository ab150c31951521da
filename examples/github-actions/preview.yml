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
        id: preview
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          # Read-only credentials are enough.
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          code=0
          # Without the two --show flags, Pulumi leaves out pending deletes and what a Namespace holds.
          pulumi preview --stack "$STACK" --refresh --show-sames --show-replacement-steps --json \
            > "$RUNNER_TEMP/preview.json" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"

      - name: Report
        id: report
        env:
          PULUMI_CODE: ${{ steps.preview.outputs.code }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          code=0
          npx --no -- kube-storage report "$RUNNER_TEMP/preview.json" \
            --id "$STACK" --commit "$COMMIT" --pulumi-exit-code "$PULUMI_CODE" \
            --detailed-exitcode --fail-on data-loss > "$RUNNER_TEMP/report.md" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          CODE: ${{ steps.report.outputs.code }}
        run: |
          report="$RUNNER_TEMP/report.md"
          test -s "$report"
          MARKER="$(head -n 1 "$report")"
          export MARKER
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          ids="$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours")"
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$report"
          elif [ "$CODE" != 0 ]; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$report"
          fi

      - name: Gate
        env:
          CODE: ${{ steps.report.outputs.code }}
        # 0 is no changes, and 2 is changes that --fail-on allows.
        run: test "$CODE" = 0 || test "$CODE" = 2
