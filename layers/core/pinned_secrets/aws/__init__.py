"""Making single calls, with retries."""
