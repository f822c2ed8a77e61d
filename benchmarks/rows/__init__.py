"""The rows of peers.py, and the means of measuring that dense.py and scaling.py share with it."""
