"""The slash commands of chats and of the interactive session."""
