"""The arithmetic of learning, on arrays.

`flowvane.models` wraps it in scikit-learn's conventions, and the detector calls it directly.
Importing it loads neither scikit-learn nor SciPy, which take seconds.
"""
