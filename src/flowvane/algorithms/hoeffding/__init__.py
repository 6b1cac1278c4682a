"""The arithmetic of `HoeffdingTree`."""
