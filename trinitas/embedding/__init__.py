"""Turn text into vectors: find, load and run the models."""
