"""Answer the events that hosts send to `trinitas hook`."""
