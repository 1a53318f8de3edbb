//! The compiled part of the Python module `forage`.
