//! Forage's sequence models and their trainer.
