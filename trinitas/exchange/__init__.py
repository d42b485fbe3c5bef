"""Import and export memories.

`input_files` finds the files and picks a reader from `formats/` for each. The readers give `items`, which
`importer` stores after `validator` has checked them. `exporter` writes our own formats.
"""
