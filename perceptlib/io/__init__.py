"""Reading and writing files.

This package returns tables and plain arrays. It imports neither ``cues`` nor ``chunks``.
"""
