"""Train the detector on simulations, and fine-tune it on labelled frames."""
