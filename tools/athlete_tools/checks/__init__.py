"""What the gate needs from the tools: to parse code, to look into files, and to try addresses."""
