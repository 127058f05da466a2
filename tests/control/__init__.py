"""A package, so that fixtures can be scoped to it."""
