"""Each module is one benchmark: `scripts/bench NAME`. Speeds are ratios to a baseline in the same run."""
