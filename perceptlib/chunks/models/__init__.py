"""The chunk models: the structure and moves that they share, and the 2005 and 2008 models."""
