"""`trinitas learn` reads what is there already, so that memory starts full. `payoff.py` counts the gain."""
