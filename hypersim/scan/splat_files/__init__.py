"""Decoders of the files in which other tools keep Gaussian splats. `reading.read_splats` chooses among them."""
