"""The input of a chunk learner: designs, their training scenes and tests, and scenes from files."""
