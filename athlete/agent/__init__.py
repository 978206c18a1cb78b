"""The agent: a journal of events, the state that they fold into, and the loop that adds to it."""
