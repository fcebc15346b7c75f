"""Reading clinical tables, and attaching them to samples."""
