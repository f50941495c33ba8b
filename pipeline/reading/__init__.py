"""V's scores and the guard's mask become a reading."""
