"""Reading templates and parameter files, and running the macro outside CloudFormation."""
