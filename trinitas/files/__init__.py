"""Read and write files and downloads. Nothing here knows about memories."""
