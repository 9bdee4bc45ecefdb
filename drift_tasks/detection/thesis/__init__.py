"""C2D2, CRIER and R-CRIER, from Víctor Gallego Fontenla's thesis on conformance-based drift detection.

Numbers of sections, algorithms and figures refer to it.
"""
