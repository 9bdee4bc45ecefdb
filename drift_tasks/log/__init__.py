"""Cases and events as arrays, and the means to compute on them."""
