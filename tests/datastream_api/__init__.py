"""A package, so that its server stops once this folder is done."""
