"""Make sense of what an agent did: its commands, their failures and fixes, and each session's digest."""
