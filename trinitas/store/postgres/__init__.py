"""The store in PostgreSQL with pgvector, which any number of servers can share."""
