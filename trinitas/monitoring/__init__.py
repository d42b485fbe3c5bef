"""What a server tells its operator: metrics and logs. Neither holds a memory's text or a user's name."""
