"""Analyses of many fits or subjects: comparison, bias, planning and psychometric curves."""
