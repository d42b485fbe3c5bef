"""All SQL. `Database` opens transactions, and the other modules are functions that take one."""
