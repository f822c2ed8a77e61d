"""The parts of `interop.train`."""
