"""Sessions in the store: record their events, make digests and fixes of them, and remind an agent."""
