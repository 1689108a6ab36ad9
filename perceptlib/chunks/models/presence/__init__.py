"""The model of which shapes are present (Orbán, Fiser, Aslin & Lengyel 2005). Start at ``equations``."""
