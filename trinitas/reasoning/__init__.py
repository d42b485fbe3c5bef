"""Reviews, reasoning and distilling. The store keeps the work, and the caller's model does the thinking."""
