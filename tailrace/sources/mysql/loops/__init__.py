"""The loops that run for each packet, row or byte.

Each is plain Python, with its C types in the .pxd file beside it. Where there is a C compiler, the build has Cython
compile them, with bounds checks on. Arrays are passed as memoryviews, which yield plain integers either way.
"""
