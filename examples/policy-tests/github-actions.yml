# Copy to .github/workflows/ in a project that depends on sallyport and has a sallyport.toml.
name: Policy
on: pull_request
permissions:
  contents: read
jobs:
  claims:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: The claims hold
        run: npx --no sallyport test --junit policy-report.xml
      # A pull request is checked out as a merge, whose first parent is the base branch.
      - name: The change opens no door
        run: |
          git show HEAD^1:sallyport.toml > "$RUNNER_TEMP/base.toml"
          echo 'claim = [{ no_looser_than = "base.toml" }]' > "$RUNNER_TEMP/claims.toml"
          npx --no sallyport test "$RUNNER_TEMP/claims.toml"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: policy-report
          path: policy-report.xml
