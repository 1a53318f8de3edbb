//! The product's own policy: calibrated click probabilities, and the doubt in them.
