"""The Jupyter kernels behind pages: their startup, room context and shutdown."""
