"""Conversion of tables to cue-combination trials. ``assembly`` lists the steps in order."""
