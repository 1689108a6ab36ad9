"""What both models share: networks of latents linked to shapes, their scoring and their moves."""
