"""Choose a provider and a model for a kind of task, from two public catalogues."""
