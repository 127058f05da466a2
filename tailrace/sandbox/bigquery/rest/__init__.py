"""The REST API, and the routes that control the sandbox."""
