//! A recommender that explores.
