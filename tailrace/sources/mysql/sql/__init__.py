"""Reads the SQL that the binlog and SHOW CREATE TABLE hold.

General parsers refuse or garble much of what servers accept, such as versioned comments and partition commands. This
one knows only what bears on rows, and raises UnreadableError for whatever else might.
"""
