name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      # The public datasets are not in the repository, so the tests that need them are allowed to skip.
      - run: make test
        env:
          AUGFORGE_TEST_DATA_OPTIONAL: "1"
