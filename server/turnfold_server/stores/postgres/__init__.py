"""The store in a PostgreSQL database, which servers on many machines share."""
