"""The model of shapes and their positions (Orbán, Fiser, Aslin & Lengyel 2008). Start at ``equations``."""
