//! `--let`, and the modifiers.
