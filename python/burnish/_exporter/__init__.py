"""Exports models of PyTorch and its families to ONNX, and holds the results to the originals.

It runs inside the `burnish` package, and also alone in an interpreter that the user names. So it
imports nothing from outside this folder but NumPy and the frameworks, and keeps to Python 3.10 and
PyTorch 2.0. `session` answers the requests that `src/optimize/exported` makes.
"""
