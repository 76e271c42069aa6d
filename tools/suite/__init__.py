"""The test suite's driver, which tools/test runs from the root of the tree."""
