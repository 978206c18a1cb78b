"""WeChat, through the iLink bot API."""
