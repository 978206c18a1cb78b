"""The inbox, the journal and the outbox, in one database. The only code that knows SQL."""
