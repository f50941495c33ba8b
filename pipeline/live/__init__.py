"""Reading a camera: the newest frame, against a deadline."""
