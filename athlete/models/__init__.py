"""Language models: one file per wire format, behind one protocol."""
