"""`diffusers:PATH`: an image-editing pipeline."""
