"""Decide what of a session is kept out: private sections, opt-outs, secrets, and what repeats them."""
