"""CLIP and SigLIP, which compare object names and pictures."""
