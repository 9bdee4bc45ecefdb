"""What is counted, and its sentence."""
