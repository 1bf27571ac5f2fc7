"""Text laid out as styled lines, with no widget in it. Styles name theme variables."""
