"""`trinitas learn`: read what is there already, so that memory starts full."""
