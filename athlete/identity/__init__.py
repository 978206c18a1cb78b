"""Who is asking, where, and what follows from that."""
