"""What the figures share: type, colours, panels, names and layouts."""
