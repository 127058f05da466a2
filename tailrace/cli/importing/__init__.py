"""`tailrace import-datastream`."""
