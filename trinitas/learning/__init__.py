"""`trinitas learn` reads what is there already, so that memory starts full."""
