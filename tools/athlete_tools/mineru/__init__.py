"""Reading through MinerU, a hosted service, with the local readers behind it."""
