"""A Swin Mask R-CNN whose proposal and RoI stages work on a whole batch at once."""
