"""Call matching, the score matrix, the gate and confidence."""
