"""Google's resources as Tailrace's settings, and back. It needs no server, so the importer uses it too."""
