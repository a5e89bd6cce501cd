"""Draft a `gate.toml` from logs. Everything here is a guess for a person to check; nothing here judges."""
