"""Reading a template: its branches, intrinsic functions, names and order. It calls no AWS API."""
