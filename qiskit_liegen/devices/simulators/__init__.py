"""Aer, fake devices and a caller's own backends."""
