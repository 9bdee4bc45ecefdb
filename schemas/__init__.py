"""Data only: the contracts of the result tables and the built-in expectation suite."""
