"""Add Trinitas to the config files of hosts, remove it again, and check that it works."""
