class StartError(Exception):
    """A local server cannot start. The message names the cause and the fix."""
