"""The Storage Write API."""
