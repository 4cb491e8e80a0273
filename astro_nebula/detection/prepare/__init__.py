"""From two frames as they come to two that can be compared: in place, depth and seeing."""
