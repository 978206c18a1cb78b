"""Reading the text in images, and preparing images for documents."""
