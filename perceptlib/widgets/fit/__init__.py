"""Fit your data: the page that fits cue-combination observers to uploaded trials."""
