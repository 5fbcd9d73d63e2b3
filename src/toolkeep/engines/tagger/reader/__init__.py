"""The pretrained reader: what it is shown, how it is run, and its weights."""
