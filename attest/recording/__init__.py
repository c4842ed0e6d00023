"""The stage writer: signing stages into a run folder, anchoring them and packing them."""
