"""The package in the interfaces of other libraries."""
