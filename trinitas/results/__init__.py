"""Turn records into the JSON that tools and commands return, within a budget of tokens."""
