"""Training the encoder and the predictor with which the robot returns to a view."""
