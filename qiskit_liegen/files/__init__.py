"""All that users bring as a file: circuits, operators and tables of data."""
