"""Sessions in the store: record their events, and remind an agent."""
