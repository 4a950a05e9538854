"""Projects: a harklet.toml that describes a product's voice interface, and the outputs that are built from it."""
