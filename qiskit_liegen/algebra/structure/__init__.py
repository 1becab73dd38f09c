"""The centre and the simple ideals of an algebra."""
