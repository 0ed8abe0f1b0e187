"""The only code that calls AWS: one small module a service, over `session.Aws`."""
