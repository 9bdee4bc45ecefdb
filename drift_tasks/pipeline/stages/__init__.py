"""The stages of a run. An operator and a command call the same function."""
