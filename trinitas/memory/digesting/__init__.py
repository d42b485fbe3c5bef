"""What is made from a session's stored events with no model: its digest and its fixes."""
